// Softmaxes and norms, written out in elementwise ops and reductions as a user would write them.
#pragma once

#include <functional>
#include <string>
#include <symgrad/symgrad.hpp>
#include <variant>
#include <vector>

#include "kernels.hpp"

namespace regions {

namespace sg = symgrad;

/// From x, and then the gain and the bias if it has them, to a result with the shape of x.
using Function = std::function<sg::Output(const sg::Outputs&)>;

struct HandWritten {
  Norm norm;
  std::int64_t pixels = 1;
  std::int64_t groups = 1;
};

struct Case {
  std::string name;
  /// The shapes of the function's arguments.
  std::vector<sg::Shape> shapes;
  Function written_out;
  /// The library's op for the same function, or else a kernel of this folder.
  std::variant<Function, HandWritten> opponent;
};

std::vector<Case> all_cases();

}  // namespace regions
