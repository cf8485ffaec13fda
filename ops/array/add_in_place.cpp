#include "add_in_place.hpp"

#include "../../autodiff/graph/forms.hpp"
#include "shape.hpp"

namespace symgrad::detail {
namespace {

// The longest chain of nodes that is rebuilt on another base. The bound keeps compile time linear.
constexpr int most_links = 32;

// True if adding something to the first input adds the same to the output.
bool forwards_additions(const NodeData& node) { return is_reshape(node) || node.op->engine->adds_to_first_input; }

// The number of nodes between `term` and the mostly zero value that it comes from, or over `most_links` if there is
// none.
int links_of(Value term) {
  int links = 0;
  for (; forwards_additions(*term.node) && links <= most_links; ++links) term = term.node->inputs[0];
  return term.node->op->engine->add_to ? links : most_links + 1;
}

// Rebuilds the chain that makes `term`, starting from `base` instead of zeros.
std::optional<Output> add_to(const Output& base, const Output& term) {
  const Node node = term.node();
  if (node.op().engine->add_to) return node.op().engine->add_to(node, base);
  Outputs inputs = node.inputs();
  const bool reshapes = is_reshape(Handles::node(node));
  const std::optional<Output> inner = add_to(reshapes ? reshape(base, shape_of(inputs[0])) : base, inputs[0]);
  if (!inner) return {};
  inputs[0] = *inner;
  return apply_op(node.op(), inputs, Handles::node(node).attrs)[0];
}

}  // namespace

std::optional<Outputs> add_in_place(const Node& sum) {
  const NodeData& node = Handles::node(sum);
  const ValueType& type = node.outputs[0];
  if (!is_float(type.dtype) || has_at_most(type, costs::most_small_elements)) return {};
  if (!(node.inputs[0].type().shape == node.inputs[1].type().shape)) return {};
  const int term = links_of(node.inputs[0]) < links_of(node.inputs[1]) ? 0 : 1;
  if (links_of(node.inputs[term]) > most_links) return {};
  const std::optional<Output> total = add_to(sum.inputs()[1 - term], sum.inputs()[term]);
  return total ? std::optional(Outputs{*total}) : std::nullopt;
}

}  // namespace symgrad::detail
