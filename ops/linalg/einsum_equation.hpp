#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace symgrad::detail {

/// The labels of each axis. The axes that "..." stands for get the digits from '0', counted from the last such axis.
struct EinsumEquation {
  std::vector<std::string> inputs;
  std::string output;
  /// Empty unless the text is wrong for operands of those ranks.
  std::string error;

  EinsumEquation(std::string_view text, const std::vector<int>& ranks);

  static bool broadcasts(char label) { return label < 'A'; }
};

}  // namespace symgrad::detail
