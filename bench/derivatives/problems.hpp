// The problems of problems.py, each written as its definition reads.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <symgrad/symgrad.hpp>
#include <vector>

namespace derivatives {

namespace sg = symgrad;

struct Problem {
  /// The names of the input files, in the order in which `results` takes them.
  std::vector<std::string> inputs;
  std::function<sg::Outputs(const sg::Outputs&)> results;
};

using Problems = std::map<std::string, Problem>;

Problems array_problems();
Problems scalar_problems();

}  // namespace derivatives
