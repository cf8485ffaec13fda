// Sums that several tasks share. Each task fills a part of its own, and a later stage adds the parts in a fixed order,
// so the bits do not depend on the threads.
#pragma once

#include "../cpu/reduce.hpp"
#include "prepare_context.hpp"

namespace symgrad::detail {

/// The layout of `parts` arrays of `elements` each, and the loop that adds them. Stages may capture it.
class PartialSums {
 public:
  /// Each part starts at a multiple of `part_alignment` bytes.
  PartialSums(DType dtype, std::int64_t parts, std::int64_t elements, std::int64_t part_alignment = 1,
              Reducer reducer = Reducer::sum);

  std::int64_t parts() const { return parts_; }
  std::int64_t elements() const { return elements_; }
  std::int64_t bytes() const { return offset(parts_); }
  /// The offset in bytes of an element of a part.
  std::int64_t offset(std::int64_t part, std::int64_t element = 0) const { return (part * stride_ + element) * size_; }

  /// In nanoseconds, for adding the parts of one element.
  double element_cost() const;
  /// Writes the totals of `count` elements, from `first` on, to the start of `totals`.
  void add(std::byte* totals, const std::byte* partials, std::int64_t first, std::int64_t count) const {
    add_(totals, partials + offset(0, first), count, parts_, stride_);
  }

 private:
  std::int64_t parts_;
  std::int64_t elements_;
  std::int64_t size_;
  std::int64_t stride_;  // In elements.
  decltype(ReduceLoops::columns) add_;
};

/// A kernel's output 0 as a sum of parts, which are in its workspace. A single part is the output itself.
class SummedOutput {
 public:
  SummedOutput(const PrepareContext& c, std::int64_t parts);

  /// Where a task writes this part, which has the output's shape.
  std::byte* part(const Task& task, std::int64_t part) const {
    return sums_.parts() > 1 ? task.workspace(workspace_ + sums_.offset(part)) : task.output(0);
  }
  /// Adds the stage that totals the parts, if there are several. The stages that fill them come first.
  void add_total_stage(PrepareContext& c) const;

 private:
  PartialSums sums_;
  std::int64_t workspace_;
};

}  // namespace symgrad::detail
