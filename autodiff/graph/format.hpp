// Lets fmt print graphs and their parts.
#pragma once

#include "../tensor/format.hpp"
#include "graph.hpp"

template <>
struct fmt::formatter<symgrad::Output> : symgrad::detail::TextFormatter<symgrad::Output> {};
template <>
struct fmt::formatter<symgrad::Variable> : symgrad::detail::TextFormatter<symgrad::Variable> {};
template <>
struct fmt::formatter<symgrad::Node> : symgrad::detail::TextFormatter<symgrad::Node> {};
template <>
struct fmt::formatter<symgrad::Graph> : symgrad::detail::TextFormatter<symgrad::Graph> {};
