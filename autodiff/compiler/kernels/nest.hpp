#pragma once

#include <functional>

#include "formula.hpp"

namespace symgrad::detail {

/// A formula laid over a box of positions, with the arrays that it reads and writes. Its last axis runs in lanes.
struct Nest {
  /// How one array is walked. Offsets and strides count elements.
  struct Access {
    int operand;  // An input of the node for a read, and an output for a write.
    DType dtype;
    std::int64_t offset;
    Dims strides;
    int term = -1;                        // What a write stores.
    std::optional<Reducer> reducer = {};  // Reduces the terms along the axes where the stride is 0.

    bool is_write() const { return term >= 0; }
  };

  Dims extents;
  List<Term> terms = {};
  List<Access> accesses = {};  // The term for a read holds its index in this list.

  /// Adds the access, and returns the term for it.
  int add_read(const Access& access);
  int add_term(const Term& term);
  /// Merges the axes that every access walks as one. At least two are left.
  void coalesce_axes();
  /// Roughly, in nanoseconds.
  double element_cost() const;
};

/// The nest that applies `op` to the node's inputs, which broadcast.
Nest nest_of_map(const PrepareContext& c, const MapInstruction& op);
/// The nest that applies `formula` to the node's first inputs, which broadcast, and stores its results in the outputs.
Nest nest_of_formula(const PrepareContext& c, const Formula& formula);

/// Builds the loops. Each access must have a last stride of 0 or 1. `addresses` has the first element of each, and
/// `number` gives an index for a stride in bytes.
void build_nest(loops::Builder& code, const Nest& nest, std::span<const Ref> extents, std::span<const Ref> addresses,
                const std::function<Ref(std::int64_t)>& number);

}  // namespace symgrad::detail
