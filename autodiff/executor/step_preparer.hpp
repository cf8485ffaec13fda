#pragma once

#include <memory>
#include <vector>

#include "bound_segment.hpp"
#include "value_table.hpp"

namespace symgrad::detail {

/// A part of the rows of a group: `share` of `units`. The default is all of them.
struct RowShare {
  std::int64_t share = 1;
  std::int64_t units = 1;
  std::int64_t of(std::int64_t rows) const { return rows / units * share; }
};

/// Gets the kernels of a plan's steps from their ops, one at a time, and keeps the ops' state between bindings.
class StepPreparer {
 public:
  StepPreparer(const Plan& plan, ValueTable& values) : plan_(plan), values_(values), states_(plan.steps.size()) {}

  /// The kernels from now on keep their closures in `closures`.
  void begin(ClosureArena& closures) { closures_ = &closures; }

  void prepare(const Plan::Step& step, RowShare rows = {});
  /// Starts an empty kernel, to which the caller adds stages.
  PrepareContext context_for(const NodeData& node, std::span<const Operand> operands = {});

  /// The last kernel, and the layouts of its inputs and outputs.
  const PreparedKernel& kernel() const { return kernel_; }
  const std::vector<Layout>& layouts() const { return layouts_; }
  /// Gives the profiler's figures to the costliest job of the last kernel, whose jobs must be the last of `jobs`.
  void note_work(std::vector<Job>& jobs) const;

 private:
  void prepare_view(const NodeData& node, PrepareContext& context);

  const Plan& plan_;
  ValueTable& values_;
  std::vector<std::shared_ptr<void>> states_;
  ClosureArena* closures_ = nullptr;
  PreparedKernel kernel_;
  std::vector<Layout> layouts_;
};

}  // namespace symgrad::detail
