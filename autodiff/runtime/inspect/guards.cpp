#include "guards.hpp"

#include "../../compiler/rewriter.hpp"
#include "../../cpu/finite.hpp"
#include "../../graph/add_node.hpp"

namespace symgrad::detail {
namespace {

void prepare_guard(PrepareContext& c) {
  const auto check = [dtype = c.dtype(0), node = &c.node_data()](const Task& task, std::int64_t first,
                                                                 std::int64_t last) {
    if (!are_finite(dtype, task.input(0) + first * size_of(dtype), last - first)) throw_non_finite(*node);
  };
  constexpr double element_cost = 0.1;
  c.for_ranges(c.shape(0).elements(), element_cost, check);
}

// Its output is there only so that it can be kept.
const OpDef& guard_op() {
  static const OpDef op = {.name = "RequireFinite",
                           .signature = "input: T -> nothing: bool",
                           .infer = [](InferContext& c) { c.set(0, {0}); },
                           .prepare = prepare_guard,
                           .pure = false,
                           .engine = Engine{.takes_short_floats = true}};
  return op;
}

}  // namespace

Program add_guards(const Program& program) {
  Rewriter rewriter(program);
  GraphData& graph = rewriter.target();
  std::vector<Value> guards;
  const auto guard = [&](Value value) {
    graph.origin = value.node->origin;
    if (is_float(value.type().dtype)) guards.push_back(add_node(graph, {&guard_op(), {value}})[0]);
  };
  for (NodeData* node : rewriter.nodes()) {
    rewriter.keep(*node);
    const int written = node->written_variables();
    if (!node->op->engine->writes.guarded) {
      // Reading a new value makes its write work on a copy.
      for (int slot = 0; slot < written; ++slot) guard(rewriter[{node, slot}]);
      continue;
    }
    graph.origin = node->origin;
    const Outputs outputs = node->op->engine->writes.guarded(Handles::wrap(graph, *rewriter[{node}].node));
    for (int i = 0; i < std::ssize(outputs); ++i) {
      if (i < written) rewriter.replace({node, i}, Handles::value(outputs[i]));
      if (i >= written) guards.push_back(Handles::value(outputs[i]));
    }
  }
  for (const Value result : program.results) guard(rewriter[result]);
  Program guarded = rewriter.finish();
  guarded.kept.insert(guarded.kept.end(), guards.begin(), guards.end());
  return guarded;
}

void throw_non_finite(const NodeData& node) {
  throw NonFinite(located(node.location, describe(node) + " gives inf or NaN"));
}

bool is_finite(const Tensor& tensor) { return are_finite(tensor.dtype(), bytes_of(tensor), tensor.size()); }

}  // namespace symgrad::detail
