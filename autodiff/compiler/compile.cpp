// The passes, in the order in which they run.
#include "compile.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "../graph/short_floats.hpp"
#include "absorb.hpp"
#include "absorb_casts.hpp"
#include "chain_writes.hpp"
#include "fuse.hpp"
#include "fusion_roles.hpp"
#include "into_lanes.hpp"
#include "narrow_writes.hpp"
#include "overwrite.hpp"
#include "program_text.hpp"
#include "schedule.hpp"
#include "simplify.hpp"
#include "stage_writes.hpp"
#include "straighten.hpp"

namespace symgrad::detail {
namespace {

struct Pass {
  std::string_view name;
  Program (*run)(const Program&, const CompileOptions&);
  /// If set, the pass runs even when `CompileOptions::optimize` is false.
  bool is_required = false;
  /// If given, the pass is skipped unless this holds for some node.
  bool (*applies_to)(const NodeData&) = nullptr;
};

template <Program (*pass)(const Program&)>
Program without_options(const Program& program, const CompileOptions& /*options*/) {
  return pass(program);
}

bool can_absorb(const NodeData& node) { return node.op->engine->absorb != nullptr; }
bool has_several_outputs(const NodeData& node) { return node.output_count() > 1; }

// `program_for` runs the first two on a user's graph. The third is what `compile` is given: a body, or a run's program
// with the debugger's probes and guards.
constexpr std::string_view pruned_name = "prune";
constexpr std::string_view chained_name = "chain_writes";
constexpr std::string_view input_name = "input";

// These do not depend on the device.
constexpr Pass neutral_passes[] = {
    {.name = "simplify", .run = simplify, .is_required = true},
    // A node that has dropped an unused output may need fewer inputs, and so leave outputs of earlier nodes unused.
    {.name = "simplify_again", .run = simplify, .applies_to = has_several_outputs},
};

constexpr Pass lanes_pass = {.name = "into_lanes", .run = without_options<into_lanes>, .applies_to = may_run_in_lanes};
constexpr Pass casts_pass = {.name = "absorb_casts", .run = without_options<absorb_casts>, .applies_to = is_widening};
constexpr Pass fuse_pass = {.name = "fuse", .run = without_options<fuse>, .applies_to = may_fuse};
constexpr Pass overwrite_pass = {.name = "overwrite", .run = without_options<overwrite>, .applies_to = may_overwrite};

// These choose the CPU's kernels and copies. `schedule` comes after them, and changes no node.
constexpr Pass lowering_passes[] = {
    {.name = "narrow_writes", .run = without_options<narrow_writes>, .applies_to = can_narrow_write},
    {.name = "absorb", .run = without_options<absorb>, .applies_to = can_absorb},
    lanes_pass,
    {.name = "straighten", .run = without_options<straighten>, .applies_to = is_straight},
    casts_pass,
    fuse_pass,
    {.name = "stage_writes", .run = without_options<stage_writes>, .is_required = true},
    overwrite_pass,
};

// For a body that becomes part of a serial kernel, these take the place of all the above and of `schedule`.
constexpr Pass kernel_passes[] = {lanes_pass, casts_pass, fuse_pass, overwrite_pass};

/// Prints programs to standard error, as SYMGRAD_PRINT_AFTER asks.
class PassPrinter {
 public:
  explicit PassPrinter(bool is_enabled) {
    const char* setting = is_enabled ? std::getenv("SYMGRAD_PRINT_AFTER") : nullptr;
    if (setting == nullptr || *setting == 0) return;
    wanted_ = setting;
    std::vector<std::string_view> names = {"all", pruned_name, chained_name, input_name};
    for (const Pass& pass : neutral_passes) names.push_back(pass.name);
    for (const Pass& pass : lowering_passes) names.push_back(pass.name);
    if (std::ranges::count(names, wanted_) > 0) return;
    throw InvalidArgument(
        fmt::format("SYMGRAD_PRINT_AFTER is \"{}\", but must be one of: {}", wanted_, fmt::join(names, ", ")));
  }

  void after(std::string_view name, const Program& program) const {
    if (wanted_ == name || wanted_ == "all") fmt::print(stderr, "after {}:\n{}", name, describe_program(program));
  }

 private:
  std::string wanted_;
};

void run_passes(std::span<const Pass> passes, Program& program, const CompileOptions& options,
                const PassPrinter& printer) {
  for (const Pass& pass : passes) {
    if (!options.optimize && !pass.is_required) continue;
    if (pass.applies_to == nullptr || std::ranges::any_of(program.graph->nodes, pass.applies_to)) {
      program = pass.run(program, options);
    }
    printer.after(pass.name, program);
  }
}

std::atomic<std::int64_t> compiled = 0;

}  // namespace

Pruned program_for(const Request& request, const std::vector<ValueType>& feed_types, bool optimize) {
  const PassPrinter printer(true);
  // The debugger needs a node for each value that it looks at.
  Pruned pruned = prune(request, feed_types, optimize && request.watched.empty() && !request.replays);
  printer.after(pruned_name, pruned.program);
  chain_writes(pruned.program);
  printer.after(chained_name, pruned.program);
  return pruned;
}

std::shared_ptr<const Plan> compile(Program program, const CompileOptions& options) {
  if (options.is_reported) ++compiled;
  const PassPrinter printer(options.is_reported);
  printer.after(input_name, program);
  run_passes(neutral_passes, program, options, printer);
  run_passes(lowering_passes, program, options, printer);
  return std::make_shared<const Plan>(schedule(std::move(program), options.optimize));
}

Program program_for_kernel(Program program, const std::optional<CompileOptions>& options) {
  const PassPrinter printer(true);
  if (options) run_passes(neutral_passes, program, *options, printer);
  run_passes(kernel_passes, program, {}, printer);
  return program;
}

Program as_program(const Body& body) { return {body.graph, body.arguments, body.results}; }

std::int64_t compilations() { return compiled; }

}  // namespace symgrad::detail
