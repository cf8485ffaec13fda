#include "variables.hpp"

#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/body.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/io/context.hpp"
#include "../../ops/array/shape.hpp"
#include "../../ops/elementwise/check.hpp"

namespace symgrad::detail {
namespace {

Output first_value(Importer& importer, const PendingNode& node, const Shape& shape, DType dtype) {
  const Graph::NameScope scope = importer.helper_scope();
  if (const std::optional<Output> given = importer.initial_value(node)) {
    return given->shape().is_known() ? *given : reshape(*given, shape);
  }
  const Output zero = importer.graph().constant(with_element(dtype, []<class T>(T) { return Tensor::scalar(T{}); }));
  const std::string message = fmt::format(
      "the file has no initializer that can be run for the variable \"{}\"; restore or write its value first",
      node.def.name());
  return broadcast_to(checked(zero, Input(false).output_in(importer.graph()), message), shape);
}

struct DeclaredType {
  DType dtype;
  std::optional<Shape> shape;  // None if even the rank is open.
};

DeclaredType declared_type(const Importer& importer, int node) {
  const proto::NodeDef& def = importer.index()[node];
  return importer.at({node, def, {}, {}}, [&] {
    return DeclaredType{dtype_attr(def, "dtype"),
                        shape_from_proto(require_attr(def, "shape", proto::AttrValue::kShape).shape())};
  });
}

// Each of a variable's nodes may leave the shape open, as long as one tells it.
DeclaredType agreed_type(const Importer& importer, int node) {
  const auto text_of = [](const DeclaredType& type) {
    return type.shape ? describe(type.dtype, *type.shape) : std::string(to_string(type.dtype));
  };
  DeclaredType agreed = declared_type(importer, node);
  for (const int alias : importer.index().aliases(node)) {
    const DeclaredType other = declared_type(importer, alias);
    if (other.dtype != agreed.dtype || (other.shape && agreed.shape && !may_be_equal(*other.shape, *agreed.shape))) {
      importer.index().fail<InvalidArgument>(alias, "it is {}, but by its shared_name it is the variable {}, of {}",
                                             text_of(other), quote(importer.index()[node].name()), text_of(agreed));
    }
    if (!agreed.shape || (other.shape && other.shape->is_known())) agreed.shape = other.shape;
  }
  return agreed;
}

// An Identity reserves the alias, but lookups of it return the variable, so gradients and feeds work under either name.
void add_other_name(Importer& importer, int alias, NodeData& variable) {
  importer.require_free_name(alias);
  GraphData& graph = Handles::graph(importer.graph());
  const std::string& name = importer.index()[alias].name();
  graph.names.redirect(create_node(graph, {.op = &identity_op(), .inputs = {{&variable}}, .name = name}), variable);
}

}  // namespace

NodeData& add_variable(Importer& importer, const PendingNode& node, const Shape& shape, DType dtype,
                       const Output& first) {
  const auto initializer = [&](Graph&, const Shape&, DType) { return first; };
  return Handles::node(importer.graph().variable(node.def.name(), dtype, shape, initializer));
}

NodeData& import_variable(Importer& importer, PendingNode& node) {
  importer.require_inputs(node, 0);
  if (&importer != &importer.root() && importer.root().index().has_variable_of(node.def)) {
    importer.index().fail<InvalidArgument>(
        node.index, "a function cannot reach a variable of the graph by its shared_name; pass it as an argument");
  }
  const DeclaredType type = agreed_type(importer, node.index);
  if (!type.shape) importer.index().fail<InvalidArgument>(node.index, "the attr \"shape\" needs a known rank");
  importer.at(node, [&] { byte_size(type.dtype, *type.shape); });
  const Output first = first_value(importer, node, *type.shape, type.dtype);
  NodeData& variable = add_variable(importer, node, *type.shape, type.dtype, first);
  for (const int alias : importer.index().aliases(node.index)) add_other_name(importer, alias, variable);
  return variable;
}

}  // namespace symgrad::detail
