#pragma once

#include <optional>

#include "compile_options.hpp"

namespace symgrad::detail {

/// The elements of a small integer tensor, if its type knows them all.
std::optional<Tensor> known_tensor(const ValueType& type);

/// Constants for the outputs of `node`, if it is pure and its inputs are constants, or if its shape rule knows them.
///
/// Gradient rules leave arithmetic on seeds and shapes behind; folding pays for it once, not at every step. Values come
/// from the run's own kernels. A result larger than its inputs stays an op, since a constant lives as long as its plan.
std::optional<std::vector<Value>> fold(GraphData& graph, const NodeData& node, Evaluator evaluate);

}  // namespace symgrad::detail
