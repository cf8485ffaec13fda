#include "update.hpp"

#include "../../autodiff/compiler/compile.hpp"
#include "../../autodiff/compiler/simplify.hpp"
#include "../../autodiff/executor/evaluate.hpp"
#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/forms.hpp"
#include "../elementwise/elementwise.hpp"
#include "../elementwise/short_floats.hpp"
#include "../op_table.hpp"
#include "../segment/grouped_sums.hpp"
#include "product_update.hpp"
#include "row_update.hpp"
#include "update_guard.hpp"

namespace symgrad::detail {
namespace {

int updated_variables(const NodeContext& c) { return static_cast<int>(c.attr<std::vector<DType>>("Tout").size()); }

CompiledFormula& compiled_formula(const PrepareContext& c, bool has_runs) {
  return c.state([&] {
    const Program simple = simplify(as_program(*c.attr<BodyPointer>("formula")), options_for_run(is_optimizing(c)));
    return CompiledFormula({simple.graph, simple.arguments, simple.results}, has_runs, is_optimizing(c));
  });
}

Attrs update_attrs() {
  return {required_attr<BodyPointer>("formula"),
          required_attr<std::vector<DType>>("Tout"),
          {"lazy", false},
          {"guarded", false},
          {"makes_gradient", false}};
}

// Adds the debugger's check for inf and NaN. A dense update gets a separate guard node, which runs on all threads. A
// sparse one checks itself, since the check needs its packed slots.
Outputs guarded_update(const Node& update) {
  const auto prepare = [](PrepareContext& c) { prepare_update_guard(c, compiled_formula(c, true)); };
  static const OpDef guard = {.name = "RequireFiniteUpdate",
                              .signature = "inputs: list(Tin) -> nothing: bool",
                              .attrs = update_attrs(),
                              .infer = [](InferContext& c) { c.set(0, {0}); },
                              .prepare = prepare,
                              .pure = false};
  Attrs attrs = Handles::node(update).attrs;
  if (update.op().engine->writes.is_sparse) {
    attrs.push_back({"guarded", true});
    return apply_op(update.op(), update.inputs(), attrs);
  }
  Outputs outputs = update.outputs();
  outputs.push_back(apply_op(guard, update.inputs(), attrs)[0]);
  return outputs;
}

// Moves the computation of the gradient into the update, which then makes it piece by piece and never stores it. The
// gradient's first operand takes its place among the inputs, and the others come last.
std::optional<Outputs> absorb_gradient(const Node& update, int input) {
  if (input != std::ssize(update.outputs()) || update.attr<bool>("makes_gradient")) return {};
  Outputs inputs = update.inputs();
  const bool is_sparse = update.op().engine->writes.is_sparse;
  // Once absorbed, the gradient's row count can no longer be checked, so it must be known to match the indices.
  if (is_sparse && !(type_of(inputs[input]).shape[0] == type_of(inputs.back()).shape[0])) return {};
  const Outputs operands = is_sparse ? terms_of_sums(inputs[input]) : factors_of(inputs[input]);
  if (operands.empty()) return {};
  inputs[input] = operands[0];
  inputs.insert(inputs.end(), operands.begin() + 1, operands.end());
  Attrs attrs = Handles::node(update).attrs;
  attrs.push_back({"makes_gradient", true});
  return apply_op(update.op(), inputs, attrs);
}

// The inputs are the variables, the gradient, the formula's scalars and, if it is sparse, the indices.
OpDef update_op(const char* name, bool is_sparse) {
  const auto infer = [is_sparse](InferContext& c) {
    Extents expected = c.shape(0);
    if (is_sparse) {
      c.require_rank_at_least(0, 1);
      expected[0] = c.shape(c.attr<bool>("makes_gradient") ? c.outputs() : c.inputs() - 1)[0];
    }
    const bool is_product = !is_sparse && c.attr<bool>("makes_gradient");
    const Extents given = is_product ? shape_of_product(c) : c.shape(c.outputs());
    c.same(expected, given, "the shapes of the variable and its gradient");
    same_as_input(c);
  };
  const auto prepare = [is_sparse](PrepareContext& c) {
    CompiledFormula& formula = compiled_formula(c, is_sparse || c.attr<bool>("makes_gradient"));
    if (is_sparse) return prepare_row_update(c, formula, c.attr<bool>("lazy"));
    if (c.attr<bool>("makes_gradient")) return prepare_product_update(c, formula);
    prepare_formula(c, formula.formula, formula.kept);
  };
  return {.name = name,
          .signature = "inputs: list(Tin) -> outputs: list(Tout)",
          .attrs = update_attrs(),
          .infer = infer,
          .prepare = prepare,
          .pure = false,
          .engine = Engine{.absorb = absorb_gradient,
                           .writes = {.variables = updated_variables,
                                      .first_packed = is_sparse ? 1 : -1,
                                      .is_sparse = is_sparse,
                                      .guarded = guarded_update}}};
}

const OpDef& dense_update_op() {
  static const OpDef op = update_op("ApplyUpdate", false);
  return op;
}

const OpDef& sparse_update_op() {
  static const OpDef op = update_op("SparseApplyUpdate", true);
  return op;
}

Closure close_over(const std::vector<Variable>& variables, DType dtype, bool has_master, const UpdateFormula& formula) {
  const Variable& variable = variables[0];
  BodyBuilder builder(variable.graph());
  Outputs arguments;
  for (const Variable& each : variables) arguments.push_back(builder.add_argument({each.dtype()}));
  Outputs values(arguments.begin() + (has_master ? 1 : 0), arguments.end());
  arguments.push_back(builder.add_argument({dtype}));
  if (has_master) values[0] = master_value(arguments[0], arguments[1]);
  formula(values, arguments.back());
  for (const Output& value : values) {
    if (value.dtype() != dtype) fail("the update of {} gives {}", to_string(variable), to_string(value));
  }
  if (has_master) values.insert(values.begin(), cast(values[0], variable.dtype()));
  Closure closure = builder.finish(arguments, values);
  for (const NodeData& node : closure.body->graph->nodes) {
    if ((node.inputs.empty() || (node.op->engine->map && !may_fail(node))) && node.outputs[0].shape.empty()) continue;
    throw_for_node(node, "an update formula may use only elementwise ops and scalars");
  }
  return closure;
}

}  // namespace

Operation apply_update(const std::vector<Variable>& variables, const Output& gradient,
                       const std::optional<GradientRows>& rows, const UpdateFormula& formula) {
  const Variable& first = variables[0];
  GraphData& graph = Handles::graph(Output(first));
  const bool has_master = is_short_float(first.dtype()) && gradient.dtype() == DType::float32 && variables.size() > 1;
  if (std::ssize(variables) > most_slots + (has_master ? 2 : 1))
    fail("an update may have at most {} slots", most_slots);
  NodeSpec spec = {rows ? &sparse_update_op() : &dense_update_op()};
  const auto add_input = [&](const Output& input) {
    require_in_graph(input, graph);
    spec.inputs.push_back(Handles::value(input));
  };
  std::vector<DType> dtypes;
  for (const Variable& variable : variables) {
    const DType dtype = has_master && dtypes.empty() ? DType::float32 : variable.dtype();
    if (dtype != gradient.dtype() || variable.shape() != first.shape() || !is_float(variable.dtype())) {
      fail("{} cannot be updated with {} by {}", to_string(variable), to_string(first), to_string(gradient));
    }
    add_input(variable);
    dtypes.push_back(variable.dtype());
  }
  const Closure closure = close_over(variables, gradient.dtype(), has_master, formula);
  add_input(gradient);
  std::ranges::for_each(closure.captures, add_input);
  if (rows) add_input(rows->indices);
  spec.attrs = {{"formula", BodyPointer(closure.body)}, {"Tout", dtypes}, {"lazy", rows && rows->lazy}};
  spec.controls = closure.controls;
  return Handles::wrap(graph, create_node(graph, std::move(spec)));
}

Output master_value(const Output& rounded, const Output& master) {
  const Output wide = widened(rounded);
  return where(equal(widened(cast(master, rounded.dtype())), wide), master, wide);
}

void add_update_ops(OpTable& ops) {
  ops.add(dense_update_op());
  ops.add(sparse_update_op());
}

}  // namespace symgrad::detail
