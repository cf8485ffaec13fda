#include "compile.hpp"

#include <algorithm>
#include <atomic>

#include "absorb.hpp"
#include "fuse.hpp"
#include "schedule.hpp"
#include "simplify.hpp"
#include "stage_writes.hpp"

namespace symgrad::detail {
namespace {

std::atomic<std::int64_t> compiled = 0;

bool can_absorb(const NodeData& node) { return node.op->engine->absorb != nullptr; }
bool has_several_outputs(const NodeData& node) { return node.output_count() > 1; }

}  // namespace

std::shared_ptr<const Plan> compile(Program program, const CompileOptions& options) {
  if (options.is_counted) ++compiled;
  program = simplify(program, options);
  if (options.optimize) {
    // A node that has dropped an unused output may need fewer inputs, and so leave outputs of earlier nodes unused.
    if (std::ranges::any_of(program.graph->nodes, has_several_outputs)) program = simplify(program, options);
    if (std::ranges::any_of(program.graph->nodes, can_absorb)) program = absorb(program);
    program = fuse(program);
  }
  program = stage_writes(program);
  return std::make_shared<const Plan>(schedule(std::move(program), options.optimize));
}

Program as_program(const Body& body) { return {body.graph, body.arguments, body.results}; }

std::int64_t compilations() { return compiled; }

}  // namespace symgrad::detail
