// What optimizers share with the other keepers of training state.
#pragma once

#include "../autodiff/graph/node_data.hpp"
#include "optimizer.hpp"

namespace symgrad::detail {

/// A variable that is not trainable. Its name ignores the current scope, and gets a suffix if it is taken.
Variable add_state(Graph graph, const std::string& name, DType dtype, const Shape& shape,
                   const Initializer& initializer, StateRole role);

/// State with the dtype and shape of `variable`, named "<variable>/<owner>".
Variable add_slot(const Variable& variable, const std::string& owner, std::string_view slot,
                  const Initializer& initializer);

/// In TensorFlow's order.
std::vector<Variable> sorted_by_name(std::vector<Variable> variables);

/// Throws unless there are pairs, all of one graph, each gradient fits its variable, and no variable comes twice.
Graph checked_graph_of(const std::vector<GradientAndVariable>& pairs);

/// A sparse gradient with indices that are distinct, ascending and rows of `variable`.
IndexedSlices distinct_rows(const Gradient& gradient, const Variable& variable);

}  // namespace symgrad::detail
