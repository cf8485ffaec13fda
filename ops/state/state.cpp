#include "state.hpp"

#include <cstring>

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../../autodiff/compiler/kernels/sweep.hpp"
#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/runtime/storage.hpp"
#include "../array/shape.hpp"
#include "../elementwise/map_ops.hpp"
#include "../op_table.hpp"
#include "last_write.hpp"

namespace symgrad {
namespace detail {
namespace {

int one_variable(const NodeContext& /*c*/) { return 1; }

OpDef accumulating_op(const char* name, const char* combine) {
  const auto prepare = [combine](PrepareContext& c) {
    prepare_map(c, map_instruction(combine, arithmetic_dtype(c.dtype(0))));
  };
  return {.name = name,
          .signature = "ref: T, value: T -> output_ref: T; T: number",
          .infer = assign_op().infer,
          .prepare = prepare,
          .strided_inputs = true,
          .pure = false,
          .engine = Engine{.writes = {.variables = one_variable}}};
}

const OpDef& assign_add_op() {
  static const OpDef op = accumulating_op("AssignAdd", "AddV2");
  return op;
}

const OpDef& assign_sub_op() {
  static const OpDef op = accumulating_op("AssignSub", "Sub");
  return op;
}

void prepare_zero_initializer(PrepareContext& c) {
  c.serial(0, [bytes = byte_size(c.dtype(0), c.shape(0))](const Task& task) {
    constexpr std::array<std::byte, 8> zero = {};
    if (written_storage(task, 0) != nullptr && written_storage(task, 0)->is_packed())
      return written_storage(task, 0)->fill(zero.data());
    std::memset(task.output(0), 0, bytes);
  });
}

const OpDef& zero_initializer_op() {
  static const OpDef op = {
      .name = "ZeroInitializer",
      .signature = "ref: T -> output_ref: T",
      .infer = same_as_input,
      .prepare = prepare_zero_initializer,
      .pure = false,
      .engine = Engine{.writes = {.variables = one_variable, .kind = Writes::Kind::initialize, .first_packed = 0}}};
  return op;
}

const OpDef& no_op() {
  static const OpDef op = {.name = "NoOp", .signature = "->", .infer = [](InferContext&) {}, .pure = false};
  return op;
}

NodeData& add_with_controls(GraphData& graph, NodeSpec spec, const std::vector<Operation>& operations) {
  for (const Operation& operation : operations) {
    require_in_graph(operation, graph);
    spec.controls.push_back(&Handles::node(operation));
  }
  return create_node(graph, std::move(spec));
}

Output accumulate(const OpDef& op, const Variable& variable, const Input& value) {
  set_current_location(value.location());
  const Output term = value.output_like(variable);
  const bool is_spread = term.shape().rank() == 0 && variable.shape().rank() > 0;
  return apply_op(op, {variable, is_spread ? broadcast_to(term, variable.shape()) : term})[0];
}

}  // namespace

void add_state_ops(OpTable& ops) {
  for (const OpDef* op : {&assign_op(), &assign_add_op(), &assign_sub_op(), &zero_initializer_op(), &no_op()})
    ops.add(*op);
}

}  // namespace detail

using detail::Handles;

Output zero_initializer(const Variable& ref, bool /*use_locking*/, std::string_view name, Location location) {
  return apply_op(detail::zero_initializer_op(), {Input(ref, location)}, {}, name)[0];
}

Output assign(const Variable& variable, Input value) { return apply_op(detail::assign_op(), {variable, value})[0]; }

Output assign_add(const Variable& variable, Input value) {
  return detail::accumulate(detail::assign_add_op(), variable, value);
}

Output assign_sub(const Variable& variable, Input value) {
  return detail::accumulate(detail::assign_sub_op(), variable, value);
}

Operation group(const std::vector<Operation>& operations, std::string_view name, Location location) {
  detail::set_current_location(location);
  if (operations.empty()) detail::fail("group needs at least one operation, to know its graph");
  detail::GraphData& graph = Handles::graph(operations[0]);
  return Handles::wrap(graph, detail::add_with_controls(graph, {.op = &detail::no_op(), .name = name}, operations));
}

Output value_after(const Variable& variable, const Operation& operation, Location location) {
  detail::set_current_location(location);
  detail::GraphData& graph = Handles::graph(operation);
  detail::require_in_graph(Output(variable), graph);
  const detail::Value write = detail::last_write({&Handles::node(operation)}, Handles::node(variable));
  if (write.node == nullptr)
    detail::fail("value_after: \"{}\" does not write \"{}\"", operation.name(), variable.name());
  return with_effects(Handles::wrap(graph, write), {operation});
}

Output with_effects(Input value, const std::vector<Operation>& operations) {
  if (operations.empty()) return value.output();
  detail::GraphData& graph = Handles::graph(operations[0]);
  const detail::Value input = Handles::value(value.output_in(operations[0].graph()));
  return Handles::wrap(graph,
                       detail::Value{&detail::add_with_controls(graph, {&detail::identity_op(), {input}}, operations)});
}

}  // namespace symgrad
