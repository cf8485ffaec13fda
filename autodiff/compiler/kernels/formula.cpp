#include "formula.hpp"

#include <cstring>

#include "../../graph/core_ops.hpp"

namespace symgrad::detail {

Term constant_term(const Tensor& constant) {
  Term term = {Term::Source::constant, constant.dtype()};
  std::memcpy(&term.number, bytes_of(constant), size_of(constant.dtype()));
  return term;
}

Term map_term(const NodeData& node) {
  return {Term::Source::map, node.outputs[0].dtype, 0, node.op->engine->map(NodeContext(node))};
}

Ref build_term(loops::Builder& code, const Term& term, std::span<const Ref> values) {
  if (term.source == Term::Source::constant) return code.constant(term.dtype, term.number);
  InlineVector<Ref, 3> operands;
  for (const int operand : term.operands) operands.push_back(values[operand]);
  return code.map(term.op, term.dtype, operands);
}

Formula::Formula(const Body& body) {
  const NeededNodes needed = needed_nodes(body);
  std::vector<int> term_of(body.graph->nodes.size());
  for (const Value argument : body.arguments) {
    terms.push_back({Term::Source::read, argument.type().dtype, static_cast<Word>(reads)});
    term_of[argument.node->id] = reads++;
  }
  for (NodeData& node : body.graph->nodes) {
    if (node.op == &placeholder_op() || !needed.contains(node)) continue;
    term_of[node.id] = static_cast<int>(terms.size());
    Term& term = terms.emplace_back(node.inputs.empty() ? constant_term(*constant_of({&node})) : map_term(node));
    for (const Value input : node.inputs) term.operands.push_back(term_of[input.node->id]);
    if (!node.inputs.empty()) cost += term.op.cost;
  }
  for (const Value result : body.results) results.push_back(term_of[result.node->id]);
}

}  // namespace symgrad::detail
