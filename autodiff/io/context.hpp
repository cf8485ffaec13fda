#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "../tensor/error.hpp"

namespace symgrad::detail {

/// Rethrows the current exception. An Error keeps its type and gets "context: " before its message.
/// If the message starts with `repeated`, that prefix is removed.
[[noreturn]] void rethrow_with_context(std::string_view context, std::string_view repeated = {});

/// Returns `action()`. Its errors are prefixed with `context`, such as the name of a file or a node.
template <class Action>
decltype(auto) with_context(std::string_view context, const Action& action) {
  try {
    return action();
  } catch (const Error&) {
    rethrow_with_context(context);
  }
}

/// Quotes text from a file for a message. Control characters are escaped, and long text is truncated.
std::string quote(std::string_view text);

/// The text as it is if nothing in it needs an escape, and otherwise quoted.
std::string printable(std::string_view text);

/// Lists the first `shown` items, as in "a, b and 3 more". An empty list gives "nothing".
std::string first_few(const std::vector<std::string>& items, std::size_t shown);

}  // namespace symgrad::detail
