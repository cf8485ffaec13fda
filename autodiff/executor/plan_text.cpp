#include "plan_text.hpp"

#include <fmt/ranges.h>

#include "../compiler/map_kernel.hpp"
#include "../graph/body.hpp"

namespace symgrad::detail {
namespace {

std::string describe_job(const Job& job) {
  const NodeData& node = *job.node;
  const std::string shape = node.outputs.empty() ? "" : to_string(node.outputs[0].shape);
  return located(node.origin->location, fmt::format("{} {}", describe_op(node), shape));
}

}  // namespace

std::string describe_op(const NodeData& node) {
  if (node.op != &fused_op()) return node.op->name;
  std::vector<std::string_view> names;
  for (const NodeData& inner : NodeContext(node).attr<BodyPointer>("body")->graph->nodes) {
    if (!inner.inputs.empty()) names.emplace_back(inner.op->name);
  }
  return fmt::format("Fused({})", fmt::join(names, " "));
}

std::string describe_phases(const BoundSegment& segment) {
  std::string text;
  for (const Phase& phase : segment.phases) {
    text += fmt::format("phase {}, {}\n", &phase - segment.phases.data(),
                        phase.tickets > 0 ? fmt::format("{} tasks", phase.tickets) : "on the caller");
    for (int j = phase.first_job; j < phase.end_of_jobs; ++j) {
      const Job& job = segment.jobs[j];
      if (job.row_phase < 0) {
        text += fmt::format("  {}{}\n", describe_job(job),
                            job.stage.tasks > 1 ? fmt::format(", {} tasks", job.stage.tasks) : "");
        continue;
      }
      const RowPhase& rows = segment.row_phases[job.row_phase];
      text += fmt::format("  for each of {} tiles of rows, in {} tasks:\n", rows.tiles, job.stage.tasks);
      for (int t = rows.first_job; t < rows.first_job_of_last; ++t) {
        if (t > rows.first_job && segment.tile_jobs[t].node == segment.tile_jobs[t - 1].node) continue;
        text += fmt::format("    {}\n", describe_job(segment.tile_jobs[t]));
      }
    }
  }
  return text;
}

}  // namespace symgrad::detail
