#include "tracing.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../array/join.hpp"
#include "../elementwise/map_ops.hpp"
#include "expression_table.hpp"

namespace symgrad::detail {
namespace {

using Entry = ExpressionTable::Entry;
using Key = ExpressionTable::Key;

struct ArithmeticMaps {
  const OpDef& add = map_op("AddV2");
  const OpDef& subtract = map_op("Sub");
  const OpDef& multiply = map_op("Mul");
  const OpDef& divide = map_op("RealDiv");
  const OpDef& negate = map_op("Neg");
};

const ArithmeticMaps& arithmetic() {
  static const ArithmeticMaps maps;
  return maps;
}

// Kinds of keys that no op stands for.
constexpr char reversed_difference = 'r';
constexpr char elements_of_vector = 'e';

template <class Build>
Entry shared(GraphData& graph, const Key& key, const Build& build) {
  return ExpressionTable::of(graph).find_or_build(graph, key, build);
}

Value new_map(GraphData& graph, const OpDef& op, std::span<const Value> inputs) {
  NodeData& node = create_node(graph, op, inputs, {}, {});
  return graph.observer ? observed_outputs(graph, node)[0] : Value{&node};
}

Value new_map(GraphData& graph, const OpDef& op, Value x, Value y) { return new_map(graph, op, std::array{x, y}); }

bool has_minus(const Term& term) {
  return term.is_constant() ? std::signbit(term.number()) : term.kind() != Term::Kind::plain;
}

std::uint64_t unsigned_id(const Term& term) {
  return term.is_constant() ? ExpressionTable::id_of(term.number())
                            : ExpressionTable::id_of(Handles::value(term.value()));
}

Value shared_constant(GraphData& graph, double number) {
  const Key key = {&constant_op(), {ExpressionTable::id_of(number), std::signbit(number) ? 1U : 0U}};
  return shared(graph, key, [&] { return Entry{add_constant(graph, Tensor::scalar(number))}; }).value;
}

Value unsigned_value(GraphData& graph, const Term& term) {
  return term.is_constant() ? shared_constant(graph, std::abs(term.number())) : Handles::value(term.value());
}

// The graph of the operands, in which all must be usable.
GraphData& graph_of(const Term& x, const Term& y) {
  GraphData& graph = Handles::graph((x.is_constant() ? y : x).value());
  if (!x.is_constant()) require_in_graph(x.value(), graph);
  if (!y.is_constant()) require_in_graph(y.value(), graph);
  return graph;
}

Term signed_term(GraphData& graph, Value value, bool is_negated) {
  return Term(Handles::wrap(graph, value), is_negated ? Term::Kind::negated : Term::Kind::plain);
}

// Finds or builds a product or a quotient. The key ignores signs, so that a b and -a b share a node. A constant operand
// takes the sign of the use that builds the node.
Term scaled(const OpDef& op, const Term& x, const Term& y, const Key& key) {
  GraphData& graph = graph_of(x, y);
  const bool is_negative = has_minus(x) != has_minus(y);
  const auto operand = [&](const Term& term) {
    if (!term.is_constant()) return Handles::value(term.value());
    return shared_constant(graph, std::copysign(term.number(), is_negative ? -1 : 1));
  };
  const Entry entry = shared(graph, key, [&] {
    const Value first = operand(x);
    return Entry{new_map(graph, op, first, operand(y)), is_negative && (x.is_constant() || y.is_constant())};
  });
  return signed_term(graph, entry.value, entry.is_negated != is_negative);
}

}  // namespace

bool is_in_library(Location location) {
  // Scalar code asks very often, and nearly always about the same file.
  thread_local const char* last_file = nullptr;
  thread_local bool last_answer = false;
  if (location.file == nullptr) return false;
  if (location.file == last_file) return last_answer;
  last_file = location.file;
  const auto is_under = [&](std::string_view folder) {
    return std::string_view(location.file).find(folder) != std::string_view::npos;
  };
  return last_answer = is_under("/include/c++/") || is_under("Eigen/src/") || is_under("ops/scalar/eigen_");
}

void enter_line(Location location) {
  if (!is_in_library(location)) set_current_location(location);
}

Real entered(const RealOperand& operand) {
  enter_line(operand.location);
  return Terms::real(operand.term);
}

Value value_in(GraphData& graph, const Term& term) {
  if (term.is_constant()) return shared_constant(graph, term.number());
  require_in_graph(term.value(), graph);
  const Value value = Handles::value(term.value());
  if (term.kind() == Term::Kind::plain) return value;
  const ArithmeticMaps& maps = arithmetic();
  if (term.kind() == Term::Kind::reversed) {
    const auto reverse = [&] {
      return Entry{new_map(graph, maps.subtract, value.node->inputs[1], value.node->inputs[0])};
    };
    return shared(graph, {&reversed_difference, {unsigned_id(term)}}, reverse).value;
  }
  const auto negate = [&] { return Entry{new_map(graph, maps.negate, std::array{value})}; };
  return shared(graph, {&maps.negate, {unsigned_id(term)}}, negate).value;
}

Term apply_shared(const OpDef& op, std::initializer_list<Term> operands) {
  GraphData& graph = Handles::graph(std::ranges::find(operands, false, &Term::is_constant)->value());
  std::array<Value, 3> inputs;
  Key key = {&op};
  std::size_t count = 0;
  for (const Term& operand : operands) {
    inputs.at(count) = value_in(graph, operand);
    key.operands.at(count) = ExpressionTable::id_of(inputs.at(count));
    ++count;
  }
  const auto build = [&] { return Entry{new_map(graph, op, std::span(inputs).first(count))}; };
  return signed_term(graph, shared(graph, key, build).value, false);
}

Term apply_commutative(const OpDef& op, const Term& x, const Term& y) {
  return unsigned_id(x) >= unsigned_id(y) ? apply_shared(op, {x, y}) : apply_shared(op, {y, x});
}

NodeData& unstacked(const Output& vector) {
  const Key key = {&elements_of_vector, {ExpressionTable::id_of(Handles::value(vector))}};
  return *shared(Handles::graph(vector), key, [&] { return Entry{Handles::value(unstack(vector)[0])}; }).value.node;
}

Term add_terms(const Term& x, const Term& y, Location location) {
  enter_line(location);
  GraphData& graph = graph_of(x, y);
  if (x.is(0)) return y;
  if (y.is(0)) return x;
  const auto build = [&](const OpDef& op, const Term& a, const Term& b) {
    const Value first = unsigned_value(graph, a);
    return new_map(graph, op, first, unsigned_value(graph, b));
  };
  const std::uint64_t x_id = unsigned_id(x);
  const std::uint64_t y_id = unsigned_id(y);
  const std::array<std::uint64_t, 3> ids = {std::min(x_id, y_id), std::max(x_id, y_id)};
  const ArithmeticMaps& maps = arithmetic();
  if (has_minus(x) == has_minus(y)) {
    const Entry sum = shared(graph, {&maps.add, ids}, [&] { return Entry{build(maps.add, x, y)}; });
    return signed_term(graph, sum.value, has_minus(x));
  }
  // The key stands for the operand with the lower id minus the other.
  const Term& added = has_minus(x) ? y : x;
  const Term& subtracted = has_minus(x) ? x : y;
  const bool is_opposite = unsigned_id(added) != ids[0];
  const Entry difference =
      shared(graph, {&maps.subtract, ids}, [&] { return Entry{build(maps.subtract, added, subtracted), is_opposite}; });
  const Term::Kind minus = difference.value.node->op == &maps.subtract ? Term::Kind::reversed : Term::Kind::negated;
  return Term(Handles::wrap(graph, difference.value), difference.is_negated == is_opposite ? Term::Kind::plain : minus);
}

Term multiply_terms(const Term& x, const Term& y, Location location) {
  if (y.is_constant()) return multiply_terms(y, x, location);
  enter_line(location);
  if (x.is(0)) return x;
  if (x.is(1)) return y;
  if (x.is(-1)) return y.negated();
  const std::uint64_t x_id = unsigned_id(x);
  const std::uint64_t y_id = unsigned_id(y);
  const OpDef& op = arithmetic().multiply;
  return scaled(op, x, y, {&op, {std::min(x_id, y_id), std::max(x_id, y_id)}});
}

Term divide_terms(const Term& x, const Term& y, Location location) {
  enter_line(location);
  if (x.is(0) || y.is(1)) return x;
  if (y.is(-1)) return x.negated();
  const OpDef& op = arithmetic().divide;
  return scaled(op, x, y, {&op, {unsigned_id(x), unsigned_id(y)}});
}

}  // namespace symgrad::detail
