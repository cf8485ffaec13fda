#include "lowering.hpp"

#include <ranges>

#include "../../graph/core_ops.hpp"
#include "../../graph/forms.hpp"
#include "../../graph/short_floats.hpp"
#include "../compile.hpp"
#include "form_lowerings.hpp"
#include "shaped_body.hpp"

namespace symgrad::detail {
namespace {

using Id = KernelValues::Id;
using Array = KernelValues::Array;

class BodyLowerer {
 public:
  BodyLowerer(Lowering& to, const Program& program, std::span<const Operand> types, const Lowering::Range& range)
      : to_(to),
        program_(program),
        range_(range),
        shapes_(*program.graph, program.arguments, types),
        ids_(shapes_.count(), -1),
        destinations_(shapes_.count(), nullptr) {}

  std::optional<List<Id>> run(std::span<const Id> arguments, std::span<const Array> memory) {
    for (std::size_t i = 0; i < arguments.size(); ++i) id_of(program_.arguments[i]) = arguments[i];
    for (std::size_t i = 0; i < memory.size(); ++i) {
      const Array*& destination = destinations_[shapes_.number(program_.results[i])];
      if (destination == nullptr && memory[i].address != loops::none) destination = &memory[i];
    }
    List<char> is_read(program_.graph->nodes.size());
    for (const Value result : program_.results) is_read[result.node->id] = 1;
    for (const NodeData& node : program_.graph->nodes | std::views::reverse) {
      for (int i = 0; is_read[node.id] != 0 && i < node.input_count(); ++i) {
        if (node.reads_data(i)) is_read[node.inputs[i].node->id] = 1;
      }
    }
    for (NodeData& node : program_.graph->nodes) {
      if (is_read[node.id] != 0 && node.op != &placeholder_op() && !lower(node)) return {};
    }
    List<Id> results;
    for (const Value result : program_.results) results.push_back(id_of(result));
    return results;
  }

 private:
  Id& id_of(Value value) { return ids_[shapes_.number(value)]; }

  Shape shape_of(Value value) const {
    Dims dims = shapes_.shape(value).dims();
    if (range_.split != nullptr && range_.split->is_split(value)) dims[0] = dims[0] / range_.whole * range_.rows;
    return Shape::of(dims);
  }

  // A region may have fewer and longer rows than those by which the range is cut.
  bool ends_within_row(Value value) const {
    return range_.split != nullptr && range_.split->is_split(value) && shapes_.shape(value)[0] % range_.whole != 0;
  }

  Array memory_for(Value value) const {
    const Array* destination = destinations_[shapes_.number(value)];
    return destination == nullptr ? Array{} : *destination;
  }

  bool lower(NodeData& node) {
    if (node.op->engine->map && node.outputs[0].shape.empty()) return lower_scalar_map(node);
    if (const Tensor* constant = constant_of({&node})) {
      id_of({&node}) = to_.constant(*constant);
      return true;
    }
    // An integer may be the extent of a value that is only measured, and whose shape depends on data.
    const auto is_settled = [](Extent element) { return element.is_known() || element.is_opaque(); };
    const auto is_known = [&](Value value) {
      return shapes_.shape(value).is_known() && std::ranges::all_of(shapes_.type(value).values, is_settled);
    };
    if (!std::ranges::all_of(node.inputs, is_known)) return false;
    for (int slot = 0; slot < node.output_count(); ++slot) {
      if (!is_known({&node, slot}) || ends_within_row({&node, slot})) return false;
    }
    if (node.op->engine->view && !node.dependence.is_dynamic) return lower_view(node);
    return node.op->shape_only_inputs != 0 && !node.outputs[0].values.empty() ? lower_known(node) : lower_op(node);
  }

  // The fast path for a map on scalars, which most nodes of scalar code are.
  bool lower_scalar_map(NodeData& node) {
    InlineVector<Ref, 3> operands;
    for (const Value input : node.inputs) operands.push_back(to_.element(id_of(input), 0));
    const DType dtype = node.outputs[0].dtype;
    id_of({&node}) = to_.scalar(dtype, to_.code.map(node.op->engine->map(NodeContext(node)), dtype, operands));
    to_.cost += costs::scalar_op_cost;
    return true;
  }

  bool lower_known(NodeData& node) {
    const ValueType& type = shapes_.type({&node});
    List<Ref> elements;
    for (const Extent value : type.values) elements.push_back(to_.code.constant(type.dtype, value.value()));
    id_of({&node}) = to_.from_scalars(type.dtype, to_shape(type.shape), elements);
    return true;
  }

  bool lower_view(NodeData& node) {
    const Id input = id_of(node.inputs[0]);
    if (is_reshape(node)) {
      id_of({&node}) = to_.reshaped(input, shape_of({&node}));
      return true;
    }
    for_each_view(shapes_, node, to_.strides_of(input), [&](int slot, std::int64_t offset, const Dims& strides) {
      const Shape shape = shape_of({&node, slot});
      id_of({&node, slot}) = to_.view(input, shape, shape.elements() > 0 ? offset : 0, strides);
    });
    return true;
  }

  bool lower_op(NodeData& node) {
    const List<Operand> operands = shapes_.operands(node);
    List<Layout> layouts;
    List<Id> inputs;
    List<Array> memory;
    for (int i = 0; i < node.input_count(); ++i) {
      const Id input = inputs.emplace_back(node.reads_data(i) ? id_of(node.inputs[i]) : -1);
      const Shape shape = input >= 0 ? to_.shape(input) : shapes_.shape(node.inputs[i]);
      const bool is_strided = input >= 0 && (node.op->strided_inputs || node.op->engine->map);
      layouts.push_back(
          {operands[i].type->dtype, shape, is_strided ? to_.strides_of(input) : row_major_strides(shape)});
    }
    for (int slot = 0; slot < node.output_count(); ++slot) {
      const Shape shape = shape_of({&node, slot});
      layouts.push_back({node.outputs[slot].dtype, shape, row_major_strides(shape)});
      memory.push_back(memory_for({&node, slot}));
    }
    SerialKernel& kernel = to_.kernel;
    LowerContext c(node,
                   {operands, layouts, &kernel.prepared(), &kernel.closures(), &to_.cache.states[&node], true,
                    program_.overwrites(node)},
                   to_, std::move(inputs), std::move(memory));
    if (range_.split != nullptr && range_.split->is_split({&node})) c.range = {nullptr, range_.rows, range_.whole};
    const bool has_lowering = node.op->engine->lower && !widens_inputs(node);
    if (!lower_by_form(c) && !(has_lowering && node.op->engine->lower(c)) && !lower_as_call(c)) return false;
    std::ranges::copy(c.results, &id_of({&node}));
    return true;
  }

  bool lower_as_call(LowerContext& c) {
    const NodeData& node = c.node_data();
    if (node.dependence.is_dynamic || node.op->engine->view || (node.has_body() && node.op->engine->lower))
      return false;
    List<Ref> addresses;
    for (int i = 0; i < c.inputs(); ++i) {
      const bool is_strided = node.op->strided_inputs || node.op->engine->map;
      const Id input = c.input(i);
      addresses.push_back(input < 0 ? to_.code.index(0)
                                    : (is_strided ? to_.array(input) : to_.row_major(input)).address);
    }
    for (int slot = 0; slot < c.outputs(); ++slot) {
      const Array array = is_in_place(c) ? Array{addresses[0], c.strides(0)} : c.output_array(slot);
      addresses.push_back(array.address);
      c.results[slot] = to_.in_memory(c.output_dtype(slot), c.output_shape(slot), array);
    }
    return to_.kernel.add_call(to_, c, addresses);
  }

  Lowering& to_;
  const Program& program_;
  Lowering::Range range_;
  ShapedBody shapes_;
  List<Id> ids_;
  List<const Array*> destinations_;  // By value: the memory that the caller has for a result, or null.
};

}  // namespace

std::pair<List<Id>, List<Array>> Lowering::operands_of(const PrepareContext& c) {
  std::pair<List<Id>, List<Array>> operands;
  for (int i = 0; i < c.inputs(); ++i)
    operands.first.push_back(in_memory(c.dtype(i), c.shape(i), {code.argument(1 + i), c.strides(i)}));
  for (int i = c.inputs(); i < c.inputs() + c.outputs(); ++i)
    operands.second.push_back({code.argument(1 + i), c.strides(i)});
  return operands;
}

const Program& Lowering::body_of(const NodeData& node, int number, const std::function<Program()>& make) {
  const auto found = cache.bodies.find({&node, number});
  if (found != cache.bodies.end()) return found->second;
  return cache.bodies.emplace(std::pair(&node, number), program_for_kernel(make(), options_)).first->second;
}

std::optional<List<Id>> Lowering::lower_body(const Program& program, std::span<const Operand> types,
                                             std::span<const Id> arguments, std::span<const Array> memory,
                                             const Range& range) {
  return BodyLowerer(*this, program, types, range).run(arguments, memory);
}

Ref Lowering::apply(const MapInstruction& op, std::initializer_list<Ref> operands, std::optional<DType> dtype) {
  cost += costs::scalar_op_cost;
  return code.map(op, dtype.value_or(code[operands.end()[-1]].dtype), operands);
}

const Array& LowerContext::output_array(int output) {
  if (memory_[output].address == loops::none)
    memory_[output] = to.new_array(output_dtype(output), output_shape(output));
  return memory_[output];
}

Id LowerContext::updated() {
  if (!is_in_place(*this) || to.is_small(input(0))) return results[0] = to.copy(input(0), memory());
  return results[0] = to.in_memory(dtype(0), shape(0), to.row_major(input(0)));
}

}  // namespace symgrad::detail
