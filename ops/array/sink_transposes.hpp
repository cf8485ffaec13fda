// An op on transposed operands can work on the values before the transposes, and transpose its result instead. That
// transpose may then cancel with a later one, which is how a channels-first model comes to run channels-last.
#pragma once

#include <optional>
#include <vector>

#include "../../autodiff/graph/node_data.hpp"

namespace symgrad::detail {

/// The rule for an op whose first `values` inputs are its operands, and whose input `axis_input` names one axis.
std::optional<Outputs> sink_transposes_along(const Node& node, int values, int axis_input);
/// The rule for an op whose operand is input 0, and whose inputs 1 to `last` have an entry or a pair for each axis.
std::optional<Outputs> sink_transposes_by_axes(const Node& node, int last);

std::optional<Outputs> sink_transposes_of_map(const Node& node);
std::optional<Outputs> sink_transposes_of_reduction(const Node& node);
std::optional<Outputs> sink_transposes_of_reshape(const Node& node);
std::optional<Outputs> sink_transposes_of_reverse(const SimplifyContext& c);
std::optional<Outputs> sink_transposes_of_slice(const SimplifyContext& c);
std::optional<Outputs> sink_transposes_of_slice_grad(const SimplifyContext& c);

}  // namespace symgrad::detail
