// Pieces from which reductions and their gradient rules are made.
#pragma once

#include "../../autodiff/cpu/reduce.hpp"
#include "../../autodiff/graph/op_def.hpp"
#include "reduce.hpp"

namespace symgrad::detail {

/// An op with TensorFlow's inputs `input` and `reduction_indices`, and its attr `keep_dims`.
OpDef reduction_op(std::string name, Signature signature, Reducer reducer);

Output apply_reduction(const OpDef& op, const Input& x, const ReduceOptions& options);

/// The axes that such a node reduces, ascending.
std::vector<int> reduced_axes(const Node& node);

/// How many elements go into each result of such a node, in the result's dtype if that is a float, or as int64.
Output reduced_count(const Node& node);

/// `value`, which has the shape of the node's result, with the reduced axes present so that it broadcasts to the input.
Output with_reduced_axes(const Node& node, const Output& value);

}  // namespace symgrad::detail
