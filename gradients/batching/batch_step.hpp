// One node that is being batched: the state behind a BatchContext, with helpers for the library's own rules.
#pragma once

#include "../../ops/array/moved_axes.hpp"
#include "batcher.hpp"

namespace symgrad::detail {

struct BatchStep {
  Batcher& batcher;
  NodeData& node;  // In the graph of the body, so its types are those of one row.
  RowList inputs;
  std::vector<bool> used;  // Which outputs are read. A rule may leave the others empty.
  RowList results;

  template <class T>
  decltype(auto) attr(std::string_view name) const {
    return get_attr<T>(node, name);
  }
  bool is_batched(int i) const { return inputs[i].is_batched; }
  /// True if no input other than `i` is batched.
  bool is_only_batched(int i) const;
  /// The rank of one row of input `i`.
  int rank(int i) const { return node.inputs[i].type().shape.size(); }

  const Output& input(int i) const { return inputs[i].value; }
  Output batched(int i) const { return batcher.batched(inputs[i]); }
  /// The input, ready to broadcast against a batched value whose rows have that rank.
  Output aligned(int i, int row_rank) const;
  Outputs all_as_given() const;
  Outputs all_batched() const;
  Output zeros(DType dtype, const std::vector<Input>& extents) const;
  /// Zeros with the type of one row of the input.
  Output blank_row(int i) const;
  /// The extents of one row of an output.
  std::vector<Input> output_extents(int slot = 0) const;

  /// Builds a copy of the node on other inputs.
  Outputs clone(const Outputs& operands) const;
  void set(int slot, Output value) { results[slot] = {std::move(value), true}; }
  /// Makes the results those of `clone`.
  void apply(const Outputs& operands, bool is_batched = true);
  /// Makes the results those of a function of one row of the inputs, which is batched in turn.
  void apply_to_rows(const FunctionOfRow& function) { results = batcher.run(function, inputs); }
};

/// `x`, which is batched, with axes of extent 1 after the first until its rows have that rank.
Output with_row_rank(const Output& x, int row_rank);

}  // namespace symgrad::detail
