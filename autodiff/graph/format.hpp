// Lets fmt and streams print graphs and their parts.
#pragma once

#include "../tensor/format.hpp"
#include "graph.hpp"

namespace symgrad {

///@{
/// Writes what `to_string` gives.
std::ostream& operator<<(std::ostream& stream, const Output& value);
std::ostream& operator<<(std::ostream& stream, const Variable& variable);
std::ostream& operator<<(std::ostream& stream, const Node& node);
std::ostream& operator<<(std::ostream& stream, const Graph& graph);
///@}

}  // namespace symgrad

/// \cond
template <>
struct fmt::formatter<symgrad::Output> : symgrad::detail::TextFormatter<symgrad::Output> {};
template <>
struct fmt::formatter<symgrad::Variable> : symgrad::detail::TextFormatter<symgrad::Variable> {};
template <>
struct fmt::formatter<symgrad::Node> : symgrad::detail::TextFormatter<symgrad::Node> {};
template <>
struct fmt::formatter<symgrad::Graph> : symgrad::detail::TextFormatter<symgrad::Graph> {};
/// \endcond
