#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "../tensor/error.hpp"

namespace symgrad::detail {

/// Throws the exception being handled again. An Error keeps its type and gets "context: " before its message.
/// If the message starts with `repeated`, that part goes.
[[noreturn]] void rethrow_with_context(std::string_view context, std::string_view repeated = {});

/// Returns `action()`. Its errors are put under `context`, such as the name of a file or a node.
template <class Action>
decltype(auto) with_context(std::string_view context, const Action& action) {
  try {
    return action();
  } catch (const Error&) {
    rethrow_with_context(context);
  }
}

/// Text from a file, fit for a message: in quotes, with control characters escaped, and cut short if it is long.
std::string quote(std::string_view text);

/// The text as it is if nothing in it needs an escape, and otherwise quoted.
std::string printable(std::string_view text);

/// Such as "a, b and 3 more", or "nothing".
std::string first_few(const std::vector<std::string>& items, std::size_t shown);

}  // namespace symgrad::detail
