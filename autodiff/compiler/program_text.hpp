#pragma once

#include <string>

#include "program.hpp"

namespace symgrad::detail {

/// A line for each node that the program needs, each followed by its bodies. docs/contributing.md has an example.
std::string describe_program(const Program& program);

}  // namespace symgrad::detail
