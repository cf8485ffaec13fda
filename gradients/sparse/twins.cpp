#include "twins.hpp"

#include <algorithm>
#include <cstring>

#include "../../autodiff/cpu/float_mode.hpp"
#include "../../autodiff/executor/evaluate.hpp"
#include "../../autodiff/executor/executable.hpp"
#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/forms.hpp"
#include "../../autodiff/graph/short_floats.hpp"
#include "../../ops/op_table.hpp"

namespace symgrad::detail::sparsity {
namespace {

/// What a twin has in the place of floats.
enum class Floats { as_they_are, as_sets };

// True for an integer input that the twin holds as a constant, since shape rules and expansions may need its value. It
// is the same in every step of a loop, so the twin can be reused.
bool is_baked_constant(const RuleContext& c, int input) {
  const Value value = c.node_data().inputs[input];
  if (is_float(value.type().dtype) || c.inputs[input]->constant() == nullptr) return false;
  return constant_of(value) != nullptr || type_holds_elements(value.type());
}

// A body with an argument for each input, and the node's outputs as its results.
Body twin_of(const RuleContext& c, Floats floats = Floats::as_they_are) {
  const NodeData& node = c.node_data();
  Body twin = {make_unnamed_graph(), {}, {}};
  twin.graph->origin = node.origin;
  for (int i = 0; i < node.input_count(); ++i) {
    ValueType type = node.inputs[i].type();
    if (floats == Floats::as_sets && is_float(type.dtype)) type.dtype = dtype_of<Set>;
    twin.arguments.push_back(is_baked_constant(c, i) ? add_constant(*twin.graph, *c.inputs[i]->constant())
                                                     : add_argument(*twin.graph, type));
  }
  twin.results = clone_node(*twin.graph, node, twin.arguments);
  return twin;
}

// Runs the twin. The result is empty if the kernel fails, as it then does in any run that needs the node.
std::vector<Tensor> run_twin(RuleContext& c, Floats floats, const std::vector<Tensor>& inputs) try {
  std::shared_ptr<Executable>& kernel = c.route_node.kernels[static_cast<int>(floats)];
  if (kernel == nullptr) {
    Body twin = twin_of(c, floats);
    std::erase_if(twin.arguments, [](Value argument) { return constant_of(argument) != nullptr; });
    const CompileOptions options = {.optimize = false, .is_reported = false};
    kernel = std::make_shared<Executable>(compile({twin.graph, twin.arguments, twin.results}, options));
  }
  for (int i = 0, argument = 0; i < std::ssize(inputs); ++i) {
    if (!is_baked_constant(c, i)) kernel->set_argument(argument++, bytes_of(inputs[i]), inputs[i].shape());
  }
  FreshResults results(c.node_data().output_count());
  const FloatMode mode;
  kernel->run(results, nullptr);
  return std::move(results.tensors);
} catch (const InvalidArgument&) {
  return {};
}

// Folds a map on scalars by calling its function. Traced code has very many, and compiling each would be far slower.
bool compute_scalar_map(RuleContext& c) {
  const NodeData& node = c.node_data();
  if (!node.op->engine->map || !(product(c.types[0].shape) == 1)) return false;
  const MapInstruction map = node.op->engine->map(c);
  if (map.scalar == nullptr) return false;
  Word words[3] = {};
  for (int i = 0; i < node.input_count(); ++i) {
    std::memcpy(&words[i], bytes_of(*c.inputs[i]->constant()), size_of(c.inputs[i]->type().dtype));
  }
  const FloatMode mode;
  const Word word = map.scalar(map, words[0], words[1], words[2]);
  const Tensor result = allocate_tensor(c.types[0].dtype, to_shape(c.types[0].shape));
  std::memcpy(bytes_of(result), &word, size_of(result.dtype()));
  c.outputs[0] = make_fact(result);
  return true;
}

}  // namespace

bool compute_constants(RuleContext& c) {
  if (compute_scalar_map(c)) return true;
  std::vector<Tensor> inputs;
  for (const FactPointer& input : c.inputs) {
    const Tensor* constant = input->constant();
    inputs.push_back(constant != nullptr ? *constant : Tensor::borrow<bool>(nullptr, to_shape(input->type().shape)));
  }
  const std::vector<Tensor> outputs = run_twin(c, Floats::as_they_are, inputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) c.outputs[i] = make_fact(outputs[i]);
  return !outputs.empty();
}

bool follow_moves(RuleContext& c) {
  const auto is_usable = [](const FactPointer& input) {
    return is_float(input->type().dtype) ? input->has_known_shape() : input->constant() != nullptr;
  };
  if (!std::ranges::all_of(c.inputs, is_usable)) return false;
  std::vector<Tensor> inputs;
  for (const FactPointer& input : c.inputs) {
    const ValueType& type = input->type();
    inputs.push_back(is_float(type.dtype) ? Tensor::from(input->grid().all(), to_shape(type.shape))
                                          : *input->constant());
  }
  const std::vector<Tensor> outputs = run_twin(c, Floats::as_sets, inputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Shape shape = outputs[i].shape();
    const ValueType type = {c.types[i].dtype, to_extents(shape)};
    c.outputs[i] = is_float(type.dtype) ? make_fact(type, SetGrid(shape.dims(), outputs[i].to_vector<Set>()))
                                        : make_fact(outputs[i]);
  }
  return !outputs.empty();
}

bool follow_expansion(RuleContext& c) {
  const OpDef& op = *c.node_data().op;
  if (!op.expand) return false;
  if (c.route_node.routes[0] == nullptr) {
    Body twin = twin_of(c);
    const Location location = current_location();
    const Outputs results = expansion_of(Handles::wrap(*twin.graph, *twin.results[0].node));
    set_current_location(location);
    std::ranges::transform(results, twin.results.begin(), &Handles::value);
    c.route_node.routes[0] = std::make_shared<Route>(std::move(twin), c.route_node.wanted);
  }
  const int is_users = standard_ops().find(op.name) == nullptr ? 1 : 0;
  c.walk.open_user_expansions += is_users;
  c.adopt(c.route_node.routes[0]->run(c.walk, c.inputs));
  c.walk.open_user_expansions -= is_users;
  return true;
}

GradientBody gradient_body(const RuleContext& c) {
  Body twin = twin_of(c);
  GraphData& graph = *twin.graph;
  NodeData& node = *twin.results[0].node;
  std::vector<bool> needs;
  for (const Value input : node.inputs) needs.push_back(is_float(input.type().dtype));
  std::vector<std::optional<Gradient>> incoming(node.outputs.size());
  for (int i = 0; i < node.output_count(); ++i) {
    if (!is_float(node.outputs[i].dtype)) continue;
    incoming[i] = Handles::wrap(graph, twin.arguments.emplace_back(add_argument(graph, node.outputs[i])));
  }
  GradientContext context(Handles::wrap(graph, node), std::move(incoming), std::move(needs), c.walk.registry);
  const Location location = current_location();
  context.call_rule(*c.walk.registry.rule_for(*node.op));
  twin.results.clear();
  std::vector<bool> has_gradient;
  for (const std::optional<Gradient>& gradient : context.results()) {
    has_gradient.push_back(gradient.has_value());
    twin.results.push_back(gradient ? Handles::value(gradient->dense()) : Value());
  }
  set_current_location(location);
  return {std::move(twin), std::move(has_gradient)};
}

}  // namespace symgrad::detail::sparsity
