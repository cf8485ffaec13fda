#include "step_preparer.hpp"

#include "../compiler/copy_ops.hpp"
#include "../compiler/kernels/sweep.hpp"

namespace symgrad::detail {
namespace {

void set_rows(Layout& layout, std::int64_t rows) {
  Dims dims = layout.shape.dims();
  dims[0] = rows;
  layout.shape = Shape::of(dims);
}

}  // namespace

PrepareContext StepPreparer::context_for(const NodeData& node, std::span<const Operand> operands) {
  kernel_.stages.clear();
  kernel_.workspace_bytes = kernel_.scratch_bytes = 0;
  kernel_.flops = 0;
  return {
      node,
      {operands, layouts_, &kernel_, closures_, &states_[node.id], plan_.is_optimized, plan_.program.overwrites(node)}};
}

void StepPreparer::prepare(const Plan::Step& step, RowShare rows) {
  const NodeData& node = *step.node;
  const bool is_tile = rows.units > 1;
  layouts_.clear();
  for (int i = 0; i < node.input_count(); ++i) {
    Layout& layout = layouts_.emplace_back(values_[node.inputs[i]].layout);
    if (is_tile && step.splits[i]) set_rows(layout, rows.of(layout.shape[0]));
  }
  for (int slot = 0; slot < node.output_count(); ++slot) {
    Layout& layout = layouts_.emplace_back(values_[plan_.numbers.first_of(node) + slot].layout);
    if (is_tile && !step.is_summed(slot)) set_rows(layout, rows.of(layout.shape[0]));
  }
  PrepareContext context = context_for(node, values_.operands(node));
  if (node.op->engine->view) {
    prepare_view(node, context);
  } else if (node.op->engine->map) {
    prepare_map(context, node.op->engine->map(context));
  } else if (node.op->prepare) {
    node.op->prepare(context);
  } else {
    throw_for_node(node, "the op has no kernel");
  }
}

void StepPreparer::prepare_view(const NodeData& node, PrepareContext& context) {
  for (int slot = 0; slot < node.output_count(); ++slot) {
    const ValueTable::Entry& entry = values_[plan_.numbers.first_of(node) + slot];
    if (entry.alias_of >= 0) continue;
    const StridedCopy copy(entry.layout.dtype, context.output_shape(slot), entry.layout.strides, entry.view_strides);
    prepare_copy(context, copy, 0, slot, entry.view_offset);
  }
}

void StepPreparer::note_work(std::vector<Job>& jobs) const {
  if (kernel_.stages.empty()) return;
  Job& job = *std::ranges::max_element(jobs.end() - std::ssize(kernel_.stages), jobs.end(), {},
                                       [](const Job& each) { return each.stage.cost; });
  job.flops = kernel_.flops;
  for (const Layout& layout : layouts_) job.bytes += distinct_bytes(layout);
}

}  // namespace symgrad::detail
