#pragma once

#include "../../graph/body.hpp"
#include "../../loops/builder.hpp"

namespace symgrad::detail {

using loops::Ref;

/// One value of an elementwise formula. Its operands come before it.
struct Term {
  enum class Source { read, constant, map };

  Source source;
  DType dtype;
  Word number = 0;  // The number of the read, or the bits of the constant.
  MapInstruction op = {};
  InlineVector<int, 3> operands = {};
};

/// The term for a constant of one element.
Term constant_term(const Tensor& constant);
/// The term for a node that has the map form, without its operands.
Term map_term(const NodeData& node);

/// Builds a constant or a map. `values` has the terms before it.
Ref build_term(loops::Builder& code, const Term& term, std::span<const Ref> values);

/// Maps of scalars, to be applied to each element of some arrays. All loads come before any store.
struct Formula {
  /// `body` may hold only maps and scalar constants. Each of its arguments is a read.
  explicit Formula(const Body& body);

  std::vector<Term> terms;
  std::vector<int> results;
  int reads = 0;
  double cost = 0;  // Roughly, in nanoseconds per element.
};

}  // namespace symgrad::detail
