// How the functions of Reals become nodes.
#pragma once

#include <initializer_list>

#include "../../autodiff/graph/node_data.hpp"
#include "real.hpp"

namespace symgrad::detail {

/// Converts between Reals or Conditions and what they hold.
struct Terms {
  static const Term& of(const Real& real) { return real.term_; }
  static const Term& of(const Condition& condition) { return condition.term_; }
  static Location location_of(const Condition& condition) { return condition.location_; }
  static Real real(const Term& term) { return Real::of(term); }
  static Condition condition(const Term& term, Location location) {
    Condition made;
    made.term_ = term;
    made.location_ = location;
    return made;
  }
};

/// True for a line of the standard library or of Eigen, which would tell a user nothing.
bool is_in_library(Location location);

/// Makes `location` current unless it is in a library, whose nodes get the last line of the user's that was seen.
void enter_line(Location location);

/// Calls `enter_line` with the operand's location, and returns the operand as a Real.
Real entered(const RealOperand& operand);

/// `term` as a value of `graph`. Its sign or its number becomes a node.
Value value_in(GraphData& graph, const Term& term);

/// Finds or builds the node of an elementwise op on these operands, at least one of which is not a constant.
Term apply_shared(const OpDef& op, std::initializer_list<Term> operands);
/// As `apply_shared`, for a commutative op. It sorts the operands, so that both orders give one node.
Term apply_commutative(const OpDef& op, const Term& x, const Term& y);

/// The node whose outputs are the elements of `vector`, which must have some.
NodeData& unstacked(const Output& vector);

}  // namespace symgrad::detail
