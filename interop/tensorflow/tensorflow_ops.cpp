#include "tensorflow_ops.hpp"

#include <algorithm>
#include <unordered_map>
#include <vector>

namespace symgrad::detail {
namespace {

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    words.push_back(text.substr(0, text.find(' ')));
    text.remove_prefix(std::min(text.size(), words.back().size() + 1));
  }
  return words;
}

const std::unordered_map<std::string_view, std::vector<std::string_view>>& required_attrs_by_op() {
  static const auto table = [] {
    const std::pair<std::string_view, std::string_view> rows[] = {
#include "tensorflow_ops.inc"
    };
    std::unordered_map<std::string_view, std::vector<std::string_view>> made;
    for (const auto& [attrs, ops] : rows) {
      for (const std::string_view op : words_of(ops)) made[op] = words_of(attrs);
    }
    return made;
  }();
  return table;
}

}  // namespace

bool tensorflow_has(std::string_view op) { return required_attrs_by_op().contains(op); }

bool tensorflow_requires(std::string_view op, std::string_view attr) {
  return tensorflow_has(op) && std::ranges::count(required_attrs_by_op().at(op), attr) > 0;
}

}  // namespace symgrad::detail
