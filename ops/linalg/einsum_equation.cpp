#include "einsum_equation.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace symgrad::detail {
namespace {

constexpr std::string_view dots = "...";

bool is_letter(char label) { return (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z'); }

std::string broadcast_labels(int count) {
  std::string labels;
  while (count-- > 0) labels += static_cast<char>('0' + count);
  return labels;
}

// False unless `term` is letters with at most one "...", which becomes `count` labels.
bool spell_out(std::string& term, int count) {
  const std::size_t place = term.find(dots);
  if (place != std::string::npos) term.erase(place, dots.size());
  if (!std::ranges::all_of(term, is_letter)) return false;
  if (place != std::string::npos) term.insert(place, broadcast_labels(count));
  return true;
}

std::string letters_that_appear_once(std::string all) {
  std::ranges::sort(all);
  std::string once;
  for (const char label : all) {
    if (is_letter(label) && all.find(label) == all.rfind(label)) once += label;
  }
  return once;
}

std::string parse(EinsumEquation& equation, std::string text, const std::vector<int>& ranks) {
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow);
  equation.output = arrow != std::string::npos ? text.substr(arrow + 2) : "..." + letters_that_appear_once(left);
  equation.inputs.emplace_back();
  for (const char next : left) {
    if (next == ',') equation.inputs.emplace_back();
    if (next != ',') equation.inputs.back() += next;
  }
  if (equation.inputs.size() != ranks.size()) {
    return fmt::format("it has {} terms, for {} operands", equation.inputs.size(), ranks.size());
  }
  int broadcast_axes = 0;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    std::string& term = equation.inputs[i];
    const int unnamed = ranks[i] - static_cast<int>(std::ranges::count_if(term, is_letter));
    if (!spell_out(term, unnamed)) return fmt::format("term {} must be letters, with at most one \"...\"", i);
    if (std::ssize(term) != ranks[i]) return fmt::format("term {} does not fit an operand of rank {}", i, ranks[i]);
    broadcast_axes = std::max(broadcast_axes, unnamed);
  }
  for (const char label : equation.output) {
    if (is_letter(label) && left.find(label) == std::string::npos)
      return fmt::format("no operand has the axis {}", label);
  }
  if (broadcast_axes > 0 && equation.output.find(dots) == std::string::npos) return "the result needs a \"...\" too";
  return spell_out(equation.output, broadcast_axes) ? "" : "the result must be letters, with at most one \"...\"";
}

}  // namespace

EinsumEquation::EinsumEquation(std::string_view text, const std::vector<int>& ranks) {
  const std::string cause = parse(*this, std::string(text), ranks);
  if (!cause.empty()) error = fmt::format("the equation \"{}\" is wrong: {}", text, cause);
}

}  // namespace symgrad::detail
