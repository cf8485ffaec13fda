#include "map_kernel.hpp"

#include "../cpu/map_sweep.hpp"
#include "../graph/core_ops.hpp"

namespace symgrad::detail {
namespace {

struct TaskArrays {
  const Task& task;
  int inputs;
  std::span<const Tensor> constants;

  const std::byte* input(int i) const { return i < inputs ? task.input(i) : bytes_of(constants[i - inputs]); }
  std::byte* output(int i) const { return task.output(i); }
};

void infer_fused(InferContext& c) {
  try {
    broadcast_inputs(c);
  } catch (const InvalidArgument&) {
    // The op in the region at which the shapes first disagree has the better message.
    std::vector<ValueType> types;
    for (int i = 0; i < c.inputs(); ++i) types.push_back(c.type(i));
    infer_body(*c.attr<BodyPointer>("body"), types);
    throw;
  }
}

void prepare_fused(PrepareContext& c) {
  const MapProgram& program = c.state([&] {
    std::vector<Tensor> none;
    return compile_map(*c.attr<BodyPointer>("body"), none);
  });
  prepare_map(c, program);
}

}  // namespace

MapProgram compile_map(const Body& body, std::vector<Tensor>& constants, int in_place) {
  const NeededNodes needed = needed_nodes(body);
  MapProgramBuilder builder;
  std::vector<int> values(body.graph->nodes.size());
  for (const Value argument : body.arguments) values[argument.node->id] = builder.add_input(argument.type().dtype);
  for (NodeData& node : body.graph->nodes) {
    const Tensor* constant = constant_of({&node});
    if (constant == nullptr || !needed.contains(node)) continue;
    values[node.id] = builder.add_input(constant->dtype());
    constants.push_back(*constant);
  }
  for (const NodeData& node : body.graph->nodes) {
    if (node.inputs.empty() || !needed.contains(node)) continue;
    std::vector<int> operands;
    for (const Value input : node.inputs) operands.push_back(values[input.node->id]);
    values[node.id] = builder.add_op(node.op->engine->map(NodeContext(node)), operands, node.outputs[0].dtype);
  }
  std::vector<int> outputs;
  for (const Value result : body.results) outputs.push_back(values[result.node->id]);
  return builder.finish(outputs, in_place);
}

Dims broadcast_strides(const Shape& input_shape, const Dims& input_strides, const Shape& shape) {
  Dims strides = Dims::filled(shape.rank() - input_shape.rank(), 0);
  for (int axis = 0; axis < input_shape.rank(); ++axis) {
    strides.push_back(input_shape.dims()[axis] == 1 ? 0 : input_strides[axis]);
  }
  return strides;
}

void prepare_map(PrepareContext& c, const MapProgram& program, std::span<const Tensor> constants) {
  const Shape& shape = c.output_shape(0);
  const int inputs = c.inputs();
  const std::span<Dims> strides = c.array<Dims>(program.inputs.size());
  for (int i = 0; i < std::ssize(strides); ++i) {
    strides[i] = i < inputs ? broadcast_strides(c.shape(i), c.strides(i), shape) : Dims::filled(shape.rank(), 0);
  }
  const MapSweep sweep(program, shape, strides, c.array<MapSweep::Operand>(strides.size() + program.outputs.size()));
  c.scratch(MapMachine::scratch_bytes(program));
  c.for_ranges(sweep.tiles(), sweep.tile_cost(), [=](const Task& task, std::int64_t first, std::int64_t last) {
    sweep.run(TaskArrays{task, inputs, constants}, task.scratch(), first, last);
  });
}

void prepare_single_map(PrepareContext& c) {
  prepare_map(c, c.state([&] {
    MapProgramBuilder builder;
    std::vector<int> operands;
    for (int i = 0; i < c.inputs(); ++i) operands.push_back(builder.add_input(c.dtype(i)));
    return builder.finish({builder.add_op(c.node_data().op->engine->map(c), operands, c.output_dtype(0))});
  }));
}

const OpDef& fused_op() {
  static const OpDef op = {.name = "Fused",
                           .signature = "inputs: list(Tin) -> outputs: list(Tout)",
                           .attrs = {required_attr<BodyPointer>("body"), required_attr<std::vector<DType>>("Tout")},
                           .infer = infer_fused,
                           .prepare = prepare_fused,
                           .strided_inputs = true,
                           .rows = elementwise_rows,
                           .engine = Engine{.never_fails = true}};
  return op;
}

}  // namespace symgrad::detail
