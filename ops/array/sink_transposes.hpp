// An op on transposed operands can work on them as they lie, and transpose its result instead. That transpose may then
// meet another and cancel, which is how a channels-first model comes to run channels-last.
#pragma once

#include <optional>
#include <vector>

#include "../../autodiff/graph/node_data.hpp"

namespace symgrad::detail {

/// Operands with their axes in the order in which most of them lie in memory.
struct SourceOrder {
  /// For each axis of the given operands, its place in that order.
  std::vector<int> places;
  Outputs operands;

  std::vector<int> places_of(std::vector<int> axes) const;
  /// A vector with an entry for each axis, or a matrix with a pair for each, in that order.
  Output reordered(const Output& entries) const;
  /// A result of the same rank, back in the given order.
  Output restored(const Output& result) const;
  /// The same for a result that lacks these axes of the given operands.
  Output restored_without(const Output& result, const std::vector<int>& dropped) const;
};

/// Empty unless enough of the operands are transposed alike. They broadcast to `whole`, if that is given.
std::optional<SourceOrder> source_order(const Outputs& operands, const Extents* whole = nullptr);

/// For an op whose input `axis_input` names one axis, and whose inputs before `values` are its operands.
std::optional<Outputs> sink_transposes_along(const Node& node, int values, int axis_input);
/// For an op on its first input, whose others up to `last` have an entry or a pair for each axis.
std::optional<Outputs> sink_transposes_by_axes(const Node& node, int last);

std::optional<Outputs> sink_transposes_of_reshape(const SimplifyContext& c);
std::optional<Outputs> sink_transposes_of_slice(const SimplifyContext& c);
std::optional<Outputs> sink_transposes_of_slice_grad(const SimplifyContext& c);

}  // namespace symgrad::detail
