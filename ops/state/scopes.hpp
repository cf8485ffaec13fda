// The variables of a part of a model, found by the scope of their names.
#pragma once

#include <string_view>
#include <vector>

#include "../../autodiff/graph/graph.hpp"

namespace symgrad {

/// Options of `copy_variables`.
struct CopyVariablesOptions {
  /// The share of the way that each float moves towards its source, from 0 to 1, as in Polyak averaging.
  double rate = 1;
};

namespace detail {

std::vector<Variable> variables_of_scope(const Graph& graph, std::string_view scope, Location location);
Operation copy_of_scope(const Graph& graph, std::string_view from, std::string_view to,
                        const CopyVariablesOptions& options, Location location);

}  // namespace detail

/// The variables whose full name is `scope` or starts with "<scope>/", in the order of creation. Training state, such
/// as slots, is left out. Throws NotFound if there are none.
template <int = 0>
std::vector<Variable> variables_under(const Graph& graph, std::string_view scope,
                                      Location location = Location::here()) {
  return detail::variables_of_scope(graph, scope, location);
}

/// Makes an operation that copies the variables of one scope to another, as for a target network. Each of
/// `variables_under(graph, to)` gets the value that the one of the same name under `from` had before the run. They must
/// pair one to one, with equal shapes and dtypes; 16-bit floats count as float32.
template <int = 0>
[[nodiscard]] Operation copy_variables(const Graph& graph, std::string_view from, std::string_view to,
                                       const CopyVariablesOptions& options = {}, Location location = Location::here()) {
  return detail::copy_of_scope(graph, from, to, options, location);
}

}  // namespace symgrad
