// What optimizers share with the other keepers of training state.
#pragma once

#include "../autodiff/graph/node_data.hpp"
#include "optimizer.hpp"

namespace symgrad::detail {

/// A variable that is not trainable. Its name ignores the current scope, and gets a suffix if it is taken.
Variable add_state(Graph graph, const std::string& name, DType dtype, const Shape& shape,
                   const Initializer& initializer, StateRole role);

/// State with the shape of `variable` and its dtype, or float32 if that has 16 bits. It is named "<variable>/<owner>".
Variable add_slot(const Variable& variable, const std::string& owner, std::string_view slot,
                  const Initializer& initializer);

/// State of `variable` with any dtype and shape. It is named "<variable>/<owner>_<slot>".
Variable add_shaped_slot(const Variable& variable, const std::string& owner, std::string_view slot, DType dtype,
                         const Shape& shape, const Initializer& initializer);

inline constexpr std::string_view master_slot = "master";

/// The float32 copy of a 16-bit variable, named "<variable>/<owner>_master". See `master_value`.
Variable add_master(const Variable& variable, const std::string& owner, const Initializer& initializer);

/// Casts the gradients of 16-bit variables to float32, undoing the cast that rounded them where there is one.
std::vector<GradientAndVariable> with_wide_gradients(std::vector<GradientAndVariable> pairs);

/// Sorts as TensorFlow does, which compares names with ":0" appended.
std::vector<Variable> sorted_by_name(std::vector<Variable> variables);

/// Throws unless there are pairs, all of one graph, each gradient fits its variable, and no variable comes twice.
Graph checked_graph_of(const std::vector<GradientAndVariable>& pairs);

/// A sparse gradient with indices that are distinct, ascending and rows of `variable`.
IndexedSlices distinct_rows(const Gradient& gradient, const Variable& variable);

}  // namespace symgrad::detail
