#include "value_table.hpp"

#include "../graph/add_node.hpp"
#include "../graph/core_ops.hpp"

namespace symgrad::detail {
namespace {

bool satisfies(const Shape& shape, const Dims& strides, Plan::Strides wanted) {
  if (wanted == Plan::Strides::arbitrary || shape.elements() == 0) return true;
  std::int64_t step = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    if (wanted == Plan::Strides::adjacent_columns) return strides[axis] == 0 || strides[axis] == 1;
    if (strides[axis] != step) return false;
    step *= shape[axis];
  }
  return true;
}

Layout row_major(DType dtype, const Shape& shape) { return {dtype, shape, row_major_strides(shape)}; }

}  // namespace

ValueTable::ValueTable(const Plan& plan)
    : plan_(plan),
      first_argument_base_(lasting_base(static_cast<int>(plan.segments.size()))),
      first_result_base_(first_argument_base_ + static_cast<int>(plan.program.arguments.size())),
      entries_(plan.numbers.count()),
      bases_(first_result_base_ + plan.program.results.size()) {
  types_.reserve(entries_.size());
  for (NodeData& node : plan.program.graph->nodes) {
    types_.insert(types_.end(), node.outputs.begin(), node.outputs.end());
    const Tensor* constant = constant_of({&node});
    if (constant == nullptr) continue;
    (*this)[{&node}] = {.layout = row_major(constant->dtype(), constant->shape()),
                        .address = {static_cast<int>(bases_.size())}};
    bases_.push_back(bytes_of(*constant));
  }
  for (int i = 0; i < std::ssize(plan.program.arguments); ++i) {
    const ValueType& type = plan.program.arguments[i].type();
    const Shape shape = to_shape(type.shape);
    (*this)[plan.program.arguments[i]] = {.layout = row_major(type.dtype, shape), .address = {argument_base(i)}};
  }
}

bool ValueTable::set_argument(int argument, const std::byte* data, const Shape& shape) {
  bases_[argument_base(argument)] = const_cast<std::byte*>(data);
  const int value = plan_.numbers(plan_.program.arguments[argument]);
  ValueType& type = types_[value];
  bool changed = entries_[value].layout.shape != shape;
  if (changed) {
    type.shape = to_extents(shape);
    entries_[value].layout = row_major(type.dtype, shape);
  }
  const Ints given({&type, data}, static_cast<int>(type.values.size()), 0);
  for (int i = 0; i < given.size(); ++i) {
    changed = changed || !(type.values[i] == given[i]);
    type.values[i] = given[i];
  }
  return changed;
}

std::span<const Operand> ValueTable::operands(const NodeData& node) {
  operands_.clear();
  for (int i = 0; i < node.input_count(); ++i) {
    const int value = plan_.numbers(node.inputs[i]);
    const bool is_known =
        node.inputs[i].node->op == &constant_op() || (node.dependence.is_dynamic && node.reads_data(i));
    const Address& address = entries_[value].address;
    operands_.push_back({&types_[value], is_known ? bases_[address.base] + address.offset : nullptr});
  }
  return operands_;
}

void ValueTable::infer(const NodeData& node) {
  if (node.op == &placeholder_op() || node.op == &constant_op()) return;
  const int first = plan_.numbers.first_of(node);
  try {
    infer_node(node, operands(node), {types_.data() + first, node.outputs.size()});
    for (int value = first; value < first + node.output_count(); ++value) {
      const Shape shape = to_shape(types_[value].shape);
      if (shape.elements() == any) throw_for_node(node, "the extents of a result cannot be told before it is computed");
      entries_[value].layout = row_major(types_[value].dtype, shape);
      entries_[value].alias_of = -1;
    }
  } catch (const ResourceExhausted& error) {
    throw ResourceExhausted(located(node.location, fmt::format("{}: {}", describe(node), error.what())));
  }
}

void ValueTable::append_fingerprint(const NodeData& node, std::vector<std::int64_t>& fingerprint) {
  const std::span<const Operand> inputs = operands(node);
  const std::span<ValueType> outputs(types_.data() + plan_.numbers.first_of(node), node.outputs.size());
  const std::uint64_t read_as_ints = infer_node(node, inputs, outputs).through_ints;
  for (const ValueType& output : outputs) {
    for (const Extent extent : output.shape) fingerprint.push_back(extent.value());
  }
  for (int i = 0; i < std::min(node.input_count(), 64); ++i) {
    if ((read_as_ints >> i & 1) == 0) continue;
    const Ints values(inputs[i], static_cast<int>(product(inputs[i].type->shape).value()), 0);
    for (int element = 0; element < values.size(); ++element) fingerprint.push_back(values[element].value());
  }
}

void ValueTable::lay_out(const NodeData& node) {
  if (node.op->engine->view) lay_out_view(node);
  if (plan_.program.overwrites(node)) entries_[plan_.numbers.first_of(node)].alias_of = plan_.numbers(node.inputs[0]);
  for (int i = 0; i < node.written_variables(); ++i) {
    entries_[plan_.numbers.first_of(node) + i].alias_of = plan_.numbers(node.inputs[i]);
  }
}

void ValueTable::lay_out_view(const NodeData& node) {
  const std::span<const Operand> inputs = operands(node);
  const Layout& source = (*this)[node.inputs[0]].layout;
  std::int64_t position = 0;
  for (int slot = 0; slot < node.output_count(); ++slot) {
    const int value = plan_.numbers.first_of(node) + slot;
    Entry& entry = entries_[value];
    const Shape& shape = entry.layout.shape;
    ViewContext view = {NodeContext(node),    inputs, source.shape, source.strides, slot, shape,
                        entry.layout.strides, 0,      position};
    node.op->engine->view(view);
    entry.view_offset = shape.elements() == 0 ? 0 : view.offset * size_of(source.dtype);
    entry.view_strides = view.output_strides;
    if (!satisfies(shape, view.output_strides, plan_.values[value].strides)) continue;
    entry.alias_of = plan_.numbers(node.inputs[0]);
    if (!satisfies(shape, view.output_strides, Plan::Strides::row_major)) entry.layout.strides = view.output_strides;
  }
}

}  // namespace symgrad::detail
