// Comparisons of Reals, and choices by them.
#include <functional>

#include "../elementwise/map_ops.hpp"
#include "eigen_guards.hpp"
#include "real.hpp"
#include "tracing.hpp"

namespace symgrad {
namespace {

using detail::apply_shared;
using detail::ComparedOperand;
using detail::Term;
using detail::Terms;

enum class Operands { ordered, commutative };

template <class Compare>
Condition compared(const char* op, Operands order, const ComparedOperand& x, const ComparedOperand& y) {
  if (x.term.is_constant() && y.term.is_constant()) return Compare()(x.term.number(), y.term.number());
  detail::enter_line(x.location);
  const OpDef& map = detail::map_op(op);
  const Term term =
      order == Operands::ordered ? apply_shared(map, {x.term, y.term}) : apply_commutative(map, x.term, y.term);
  return Terms::condition(term, x.location);
}

// Builds && or ||. A constant operand that equals `decisive` is the result, and any other constant is dropped.
Condition joined(const char* op, double decisive, const Condition& a, const Condition& b) {
  if (Terms::of(a).is_constant()) return Terms::of(a).is(decisive) ? a : b;
  if (Terms::of(b).is_constant()) return Terms::of(b).is(decisive) ? b : a;
  detail::enter_line(Terms::location_of(b));
  return Terms::condition(apply_commutative(detail::map_op(op), Terms::of(a), Terms::of(b)), Terms::location_of(a));
}

}  // namespace

Condition::operator bool() const {
  if (term_.is_constant()) return term_.number() != 0;
  constexpr const char* cause =
      "branches on a comparison of Reals, whose truth only a run knows. Write where(condition, a, b), or min(a, b) or "
      "max(a, b) without std::";
  if (detail::is_in_library(location_)) {
    detail::fail("a call at or after this line reaches {}:{}, which {}", location_.file, location_.line, cause);
  }
  detail::set_current_location(location_);
  detail::fail("the program {}", cause);
}

Output Condition::output(const Graph& graph, Location location) const {
  detail::enter_line(location);
  if (term_.is_constant()) return Graph(graph).constant(static_cast<bool>(*this));
  detail::require_in_graph(term_.value(), detail::Handles::graph(graph));
  return term_.value();
}

Condition operator<(ComparedOperand x, ComparedOperand y) {
  return compared<std::less<>>("Less", Operands::ordered, x, y);
}

Condition operator<=(ComparedOperand x, ComparedOperand y) {
  return detail::decide_guard("<=", x, y, compared<std::less_equal<>>("LessEqual", Operands::ordered, x, y));
}

Condition operator>(ComparedOperand x, ComparedOperand y) { return detail::decide_guard(">", x, y, y < x); }

Condition operator>=(ComparedOperand x, ComparedOperand y) {
  return compared<std::less_equal<>>("LessEqual", Operands::ordered, y, x);
}

Condition operator==(ComparedOperand x, ComparedOperand y) {
  return compared<std::equal_to<>>("Equal", Operands::commutative, x, y);
}

Condition operator!=(ComparedOperand x, ComparedOperand y) {
  return compared<std::not_equal_to<>>("NotEqual", Operands::commutative, x, y);
}

Condition operator&&(const Condition& a, const Condition& b) { return joined("LogicalAnd", 0, a, b); }
Condition operator||(const Condition& a, const Condition& b) { return joined("LogicalOr", 1, a, b); }

Condition operator!(const Condition& a) {
  if (a.term_.is_constant()) return a.term_.is(0);
  return Terms::condition(apply_shared(detail::map_op("LogicalNot"), {a.term_}), a.location_);
}

Real where(const Condition& condition, detail::RealOperand if_true, detail::RealOperand if_false) {
  if (condition.term_.is_constant()) return Terms::real(condition ? if_true.term : if_false.term);
  detail::enter_line(if_true.location);
  return Terms::real(apply_shared(detail::map_op("SelectV2"), {condition.term_, if_true.term, if_false.term}));
}

Real Real::indicator(const Condition& condition) {
  const Location at = Terms::location_of(condition);
  return where(condition, {1, at.file, at.line}, 0);
}

}  // namespace symgrad
