#include "plan_text.hpp"

#include <fmt/ranges.h>

#include "../compiler/fused_op.hpp"
#include "../loops/compiled_kernel.hpp"

namespace symgrad::detail {
namespace {

std::string describe_job(const Job& job) {
  const NodeData& node = *job.node;
  const std::string shape = node.outputs.empty() ? "" : to_string(node.outputs[0].shape);
  return located(node.origin->location, fmt::format("{} {}", describe_op(node), shape));
}

std::string describe_kernel(const Job& job, std::string_view indent) {
  const loops::CompiledKernel* compiled = job.stage.kernel;
  if (compiled == nullptr) return {};
  const std::string_view how = compiled->is_emitted() ? "emitted" : "interpreted";
  return fmt::format("{}{}:\n{}", indent, how, to_string(compiled->kernel(), fmt::format("{}  ", indent)));
}

}  // namespace

std::string describe_op(const NodeData& node) {
  constexpr std::size_t most_named = 100;
  if (node.op != &fused_op() && node.op != &straight_op() && node.op != &lanes_op()) return node.op->name;
  std::vector<std::string_view> names;
  for (const NodeData& inner : NodeContext(node).attr<BodyPointer>("body")->graph->nodes) {
    if (!inner.inputs.empty()) names.emplace_back(inner.op->name);
  }
  const std::string rest = names.size() > most_named ? fmt::format(" and {} more", names.size() - most_named) : "";
  names.resize(std::min(names.size(), most_named));
  return fmt::format("{}({}{})", node.op->name, fmt::join(names, " "), rest);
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
        text += describe_kernel(job, "    ");
        continue;
      }
      const RowPhase& rows = segment.row_phases[job.row_phase];
      text += fmt::format("  for each of {} tiles of rows, in {} tasks:\n", rows.tiles, job.stage.tasks);
      for (int t = rows.first_job; t < rows.first_job_of_last; ++t) {
        if (t > rows.first_job && segment.tile_jobs[t].node == segment.tile_jobs[t - 1].node) continue;
        text += fmt::format("    {}\n", describe_job(segment.tile_jobs[t]));
        text += describe_kernel(segment.tile_jobs[t], "      ");
      }
    }
  }
  return text;
}

}  // namespace symgrad::detail
