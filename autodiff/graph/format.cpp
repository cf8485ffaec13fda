#include "format.hpp"

#include <ostream>

namespace symgrad {

std::ostream& operator<<(std::ostream& stream, const Output& value) { return stream << to_string(value); }
std::ostream& operator<<(std::ostream& stream, const Variable& variable) { return stream << to_string(variable); }
std::ostream& operator<<(std::ostream& stream, const Node& node) { return stream << to_string(node); }
std::ostream& operator<<(std::ostream& stream, const Graph& graph) { return stream << to_string(graph); }

}  // namespace symgrad
