#include "partial_sums.hpp"

#include "../cpu/costs.hpp"
#include "../cpu/dispatch.hpp"

namespace symgrad::detail {

PartialSums::PartialSums(DType dtype, std::int64_t parts, std::int64_t elements, std::int64_t part_alignment,
                         Reducer reducer)
    : parts_(parts),
      elements_(elements),
      size_(size_of(dtype)),
      stride_(round_up(elements * size_, part_alignment) / size_),
      add_(kernels<ReduceKernels>().loops(reducer, dtype).columns) {}

double PartialSums::element_cost() const { return costs::partial_sum_cost * static_cast<double>(parts_); }

SummedOutput::SummedOutput(const PrepareContext& c, std::int64_t parts)
    : sums_(c.output_dtype(0), parts, c.output_shape(0).elements()),
      workspace_(parts > 1 ? c.workspace(sums_.bytes()) : 0) {}

void SummedOutput::add_total_stage(PrepareContext& c) const {
  if (sums_.parts() == 1) return;
  const auto add = [*this](const Task& task, std::int64_t first, std::int64_t last) {
    sums_.add(task.output(0) + sums_.offset(0, first), task.workspace(workspace_), first, last - first);
  };
  c.for_ranges(sums_.elements(), sums_.element_cost(), add);
}

}  // namespace symgrad::detail
