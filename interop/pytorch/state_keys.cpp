#include "state_keys.hpp"

#include <fmt/format.h>

#include <optional>

#include "../../autodiff/io/context.hpp"

namespace symgrad::detail {
namespace {

bool is_separator(char letter) { return std::string_view("./:|_-").find(letter) != std::string_view::npos; }

// Splits a key into its parameter and field. A field that all parameters share has an empty parameter.
std::optional<std::pair<std::string, std::string_view>> split_key(std::string_view key) {
  for (const std::string_view field : adam_fields) {
    if (key == field) return std::pair(std::string(), field);
    if (key.ends_with(field) && is_separator(key[key.size() - field.size() - 1])) {
      return std::pair(std::string(key.substr(0, key.size() - field.size() - 1)), field);
    }
  }
  for (const std::string_view field : adam_fields) {
    if (key.starts_with(field) && is_separator(key[field.size()])) {
      return std::pair(std::string(key.substr(field.size() + 1)), field);
    }
  }
  return {};
}

// The rest of a key after its first component "state", if it has one.
std::optional<std::string_view> name_in_state(std::string_view key) {
  constexpr std::string_view state = "state";
  for (std::size_t at = key.find(state); at != std::string_view::npos; at = key.find(state, at + 1)) {
    const std::size_t end = at + state.size();
    if ((at == 0 || is_separator(key[at - 1])) && end < key.size() && is_separator(key[end]))
      return key.substr(end + 1);
  }
  return {};
}

}  // namespace

AdamKeys::AdamKeys(const std::vector<StoredTensor>& entries) {
  for (const StoredTensor& entry : entries) {
    if (const auto whole = split_key(entry.name)) by_whole_name_.emplace(*whole, &entry);
    if (const auto inner = split_key(name_in_state(entry.name).value_or(""))) by_name_in_state_.emplace(*inner, &entry);
  }
}

const StoredTensor* AdamKeys::find(const std::string& parameter, std::string_view field) const {
  for (const Entries* entries : {&by_whole_name_, &by_name_in_state_}) {
    const auto [first, end] = entries->equal_range({parameter, field});
    if (first == end) continue;
    if (std::next(first) == end) return first->second;
    throw InvalidArgument(
        fmt::format("both {} and {} could be the {} of {}; let name_in_file give all that precedes it",
                    quote(first->second->name), quote(std::next(first)->second->name), field, quote(parameter)));
  }
  return nullptr;
}

}  // namespace symgrad::detail
