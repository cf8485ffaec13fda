// The ops that the exporter cannot write by itself: variables and their writes.
//
// A variable becomes a resource. One read stands for its value from before the run, and every write waits for that.
#include <algorithm>
#include <map>

#include "../../autodiff/graph/body.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../ops/array/gather.hpp"
#include "../../ops/array/shape.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/op_table.hpp"
#include "../../ops/segment/segment.hpp"
#include "assertions.hpp"
#include "attr_proto.hpp"
#include "exporter.hpp"
#include "functions.hpp"
#include "lost_rules.hpp"
#include "resource_ops.hpp"
#include "solves.hpp"

namespace symgrad::detail {
namespace {

void set_type(proto::NodeDef& def, const char* attr, DType dtype) {
  (*def.mutable_attr())[attr].set_type(to_proto(dtype));
}

// Control edges keep the order, and keep an Assert that only this node waits for.
void lower_after(Exporter& exporter, NodeData& node) {
  proto::NodeDef& def = exporter.add(exporter.name_of(node), "Identity", {exporter[node.inputs[0]].reference});
  set_type(def, "T", node.outputs[0].dtype);
  for (const Value earlier : std::span(node.inputs).subspan(1)) {
    if (!earlier.node->inputs.empty()) def.add_input(as_control(exporter[earlier].reference));
  }
  exporter.add_controls(node, def);
  exporter.bind_outputs(node, def.name());
}

// TensorFlow's Betainc broadcasts only scalars.
void lower_betainc(Exporter& exporter, NodeData& node) {
  const auto fits = [&](Value in) { return in.type().shape.empty() || in.type().shape == node.outputs[0].shape; };
  if (std::ranges::all_of(node.inputs, fits)) return void(exporter.write_as_it_is(node));
  exporter.write_as(node, exporter.inputs_of(node), [](const Node& copy) {
    static const OpDef written_as_it_is = copy.op();
    const Outputs in = copy.inputs();
    const Output shape = shape_of(in[0] + in[1] + in[2]);
    return apply_op(written_as_it_is,
                    {broadcast_to(in[0], shape), broadcast_to(in[1], shape), broadcast_to(in[2], shape)});
  });
}

// A graph that was imported has the assignments of its initializers as nodes.
bool is_initializer(const GraphData& graph, const NodeData& write) {
  const NodeData& variable = *write.inputs[0].node;
  return write.op->engine->writes.kind == Writes::Kind::overwrite && variable.variable >= 0 &&
         graph.variables[variable.variable].initial == write.inputs[1] && write.name == variable.name + "/Assign";
}

void lower_variable(Exporter& exporter, NodeData& node) {
  const std::string& name = exporter.name_of(node);
  const DType dtype = node.outputs[0].dtype;
  proto::NodeDef& handle = exporter.add(name, "VarHandleOp", {});
  write_attrs(node, handle);
  (*handle.mutable_attr())["shared_name"].set_s(name);
  exporter.bind({&node}, {add_read(exporter, exporter.claim(name + "/Read"), name, dtype).name(), name});

  const GraphData& graph = exporter.graph();
  const NodeData* own = graph.names.find(node.name + "/Assign");
  if (own != nullptr && own->written_variables() == 1 && is_initializer(graph, *own)) {
    if (exporter.is_named(*own)) return;
  }
  const std::string& first_value = exporter[graph.variables[node.variable].initial].reference;
  const std::string& assignment = exporter.initializers().emplace_back(exporter.claim(name + "/Assign"));
  set_type(exporter.add(assignment, "AssignVariableOp", {name, first_value}), "dtype", dtype);
}

// TensorFlow's writes have no output, so a read after the write provides it.
void lower_write(Exporter& exporter, NodeData& node) {
  const std::vector<Exporter::Written> inputs = exporter.inputs_of(node);
  const DType dtype = node.outputs[0].dtype;
  const bool is_first = is_initializer(exporter.graph(), node);
  const std::string& name = exporter.name_of(node);
  const std::string other_name = exporter.claim(name + (is_first ? "/Read" : "/Write"));
  const std::string_view op = std::ranges::find(resource_ops, node.op->name, &ResourceOp::plain)->resource;
  proto::NodeDef& write = exporter.add(is_first ? name : other_name, op, {inputs[0].handle});
  for (std::size_t i = 1; i < inputs.size(); ++i) write.add_input(inputs[i].reference);
  if (!is_first && node.origin->op->engine->writes.kind != Writes::Kind::initialize) {
    write.add_input(as_control(inputs[0].reference));
  }
  exporter.add_controls(node, write);
  set_type(write, "dtype", dtype);
  if (node.op->engine->writes.is_sparse) set_type(write, "Tindices", node.inputs[1].type().dtype);
  proto::NodeDef& read = add_read(exporter, is_first ? other_name : name, inputs[0].handle, dtype);
  read.add_input(as_control(write.name()));
  exporter.bind({&node}, {read.name()});
}

Output apply_named(std::string_view op, const Inputs& inputs) { return apply_op(*standard_ops().find(op), inputs)[0]; }

void lower_zero_initializer(Exporter& exporter, NodeData& node) {
  exporter.write_as(node, exporter.inputs_of(node), [](const Node& copy) {
    const Output variable = copy.inputs()[0];
    const Output zero = (variable.dtype() == DType::boolean ? Input(false) : Input(0)).output_like(variable);
    return Outputs{apply_named("Assign", {variable, broadcast_to(zero, variable.shape())})};
  });
}

// The inputs are the variables, the gradient, the formula's scalars and, if it is sparse, the indices.
Outputs build_update(const Node& update) {
  const Outputs inputs = update.inputs();
  const int count = Handles::node(update).written_variables();
  const bool is_sparse = update.op().engine->writes.is_sparse;
  const bool is_lazy = is_sparse && update.attr<bool>("lazy");
  const Output& indices = inputs.back();
  Outputs arguments(inputs.begin(), inputs.end() - (is_sparse ? 1 : 0));
  for (int i = 0; is_lazy && i < count; ++i) arguments[i] = gather(inputs[i], indices);
  if (is_sparse && !is_lazy) arguments[count] = unsorted_segment_sum(inputs[count], indices, dim(inputs[0], 0));
  Outputs results = InlinedBody(update.graph(), *update.attr<BodyPointer>("formula"), arguments).results();
  for (int i = 0; i < count; ++i) {
    const Output value = broadcast_to(results[i], shape_of(arguments[i]));
    results[i] =
        is_lazy ? apply_named("ScatterUpdate", {inputs[i], indices, value}) : apply_named("Assign", {inputs[i], value});
  }
  return results;
}

// An update starts from what the writes before it have left, so it reads its variables again.
void lower_update(Exporter& exporter, NodeData& node) {
  const std::vector<Exporter::Written> given = exporter.inputs_of(node);
  std::vector<Exporter::Written> inputs = given;
  for (int i = 0; i < node.written_variables(); ++i) {
    const std::string name = exporter.claim(exporter.name_of(node) + "/Read");
    proto::NodeDef& read = add_read(exporter, name, given[i].handle, node.outputs[i].dtype);
    for (const Exporter::Written& input : given) read.add_input(as_control(input.reference));
    exporter.add_controls(node, read);
    inputs[i].reference = name;
  }
  exporter.write_as(node, inputs, build_update);
}

}  // namespace

proto::NodeDef& add_read(Exporter& exporter, const std::string& name, const std::string& handle, DType dtype) {
  proto::NodeDef& read = exporter.add(name, "ReadVariableOp", {handle});
  set_type(read, "dtype", dtype);
  return read;
}

Lowering find_lowering(std::string_view op) {
  static const std::map<std::string_view, Lowering> lowerings = [] {
    std::map<std::string_view, Lowering> all = {{"VariableV2", lower_variable},
                                                {"Checked", lower_checked},
                                                {"After", lower_after},
                                                {"Betainc", lower_betainc},
                                                {"CustomGradient", lower_custom_gradient},
                                                {"MaxPoolGradGrad", lower_max_pool_grad_grad},
                                                {"MatrixSolve", lower_solve},
                                                {"MatrixSolveUnchecked", lower_unchecked_solve},
                                                {"CholeskyGrad", lower_cholesky_backward},
                                                {"If", lower_if},
                                                {"While", lower_while},
                                                {"Scan", lower_scan},
                                                {"ZeroInitializer", lower_zero_initializer},
                                                {"ApplyUpdate", lower_update},
                                                {"SparseApplyUpdate", lower_update}};
    for (const ResourceOp& entry : resource_ops) {
      if (entry.plain != identity_op().name) all[entry.plain] = lower_write;
    }
    for (const char* name : {"Conv2DBackpropFilter", "Conv2DBackpropInput", "DepthwiseConv2dNative",
                             "DepthwiseConv2dNativeBackpropFilter", "DepthwiseConv2dNativeBackpropInput"}) {
      all[name] = lower_convolution;
    }
    return all;
  }();
  const auto found = lowerings.find(op);
  return found == lowerings.end() ? nullptr : found->second;
}

}  // namespace symgrad::detail
