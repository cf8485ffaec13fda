#include "signature.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "../tensor/error.hpp"

namespace symgrad {
namespace {

using DTypes = Signature::Argument::DTypes;

// Removes and returns the text before `separator`, or all of it.
std::string_view take(std::string_view& text, std::string_view separator) {
  const std::size_t end = std::min(text.find(separator), text.size());
  const std::string_view head = text.substr(0, end);
  text.remove_prefix(std::min(end + separator.size(), text.size()));
  return head;
}

// None if `name` is neither a dtype nor a class of them.
DTypes dtypes_named(std::string_view name) {
  DTypes named;
  for (const DType dtype : detail::all_dtypes) {
    named[detail::dtype_index(dtype)] =
        name == to_string(dtype) || (name == "float" && is_float(dtype)) ||
        (name == "index" && detail::is_index(dtype)) || (name == "number" && detail::is_number_dtype(dtype)) ||
        (name == "integer" && detail::is_integer_dtype(dtype)) || (name == "signed" && detail::is_signed_dtype(dtype));
  }
  return named;
}

std::vector<Signature::Argument> parse_arguments(std::string_view text) {
  std::vector<Signature::Argument> arguments;
  while (!text.empty()) {
    std::string_view type = take(text, ",");
    Signature::Argument& argument = arguments.emplace_back();
    argument.name = take(type, ":");
    if (type.find('*') != std::string_view::npos) argument.count = take(type, "*");
    argument.is_list = type.starts_with("list(") && type.ends_with(')');
    if (argument.is_list) type = type.substr(5, type.size() - 6);
    if (type.empty()) throw InvalidArgument(fmt::format("\"{}\" in an op's signature has no type", argument.name));
    argument.allowed = dtypes_named(type);
    if (argument.allowed.any()) continue;
    argument.variable = type;
    argument.allowed.set();
  }
  return arguments;
}

}  // namespace

std::vector<DType> Signature::Argument::dtypes() const {
  std::vector<DType> result;
  for (const DType dtype : detail::all_dtypes) {
    if (allows(dtype)) result.push_back(dtype);
  }
  return result;
}

Signature::Signature(const char* text) {
  std::string compact = text;
  std::erase(compact, ' ');
  std::string_view rest = compact;
  if (rest.find("->") == std::string_view::npos) throw InvalidArgument(fmt::format("no -> in signature \"{}\"", text));
  inputs_ = parse_arguments(take(rest, "->"));
  outputs_ = parse_arguments(take(rest, ";"));
  repeated_inputs_ = static_cast<int>(std::ranges::count_if(inputs_, &Argument::is_repeated));
  while (!rest.empty()) {
    std::string_view classes = take(rest, ",");
    const std::string_view variable = take(classes, ":");
    DTypes allowed;
    while (!classes.empty()) allowed |= dtypes_named(take(classes, "|"));
    if (allowed.none()) throw InvalidArgument(fmt::format("{} allows no dtype in signature \"{}\"", variable, text));
    for (auto* arguments : {&inputs_, &outputs_}) {
      for (Argument& argument : *arguments) {
        if (argument.variable == variable) argument.allowed = allowed;
      }
    }
  }
}

std::optional<int> Signature::repeats(int total) const {
  const int spare = total - (static_cast<int>(inputs_.size()) - repeated_inputs_);
  if (repeated_inputs_ == 0) return spare == 0 ? std::optional(0) : std::nullopt;
  if (spare < 0 || spare % repeated_inputs_ != 0) return std::nullopt;
  const bool needs_one = std::ranges::any_of(inputs_, [](const Argument& input) { return !input.count.empty(); });
  return needs_one && spare == 0 ? std::nullopt : std::optional(spare / repeated_inputs_);
}

const Signature::Argument& Signature::input_at(int index, int total) const {
  if (repeated_inputs_ == 0) return inputs_[index];
  const int each = repeats(total).value_or(0);
  for (const Argument& argument : inputs_) {
    index -= argument.is_repeated() ? each : 1;
    if (index < 0) return argument;
  }
  return inputs_.back();
}

}  // namespace symgrad
