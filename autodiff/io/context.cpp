#include "context.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <span>

namespace symgrad::detail {
namespace {

template <class Kind>
void throw_if_kind(const Error& error, const std::string& message) {
  if (dynamic_cast<const Kind*>(&error) != nullptr) throw Kind(message);
}

}  // namespace

void rethrow_with_context(std::string_view context, std::string_view repeated) {
  try {
    throw;
  } catch (const Error& error) {
    std::string_view cause = error.what();
    if (cause.starts_with(repeated)) cause.remove_prefix(repeated.size());
    const std::string message = fmt::format("{}: {}", context, cause);
    throw_if_kind<InvalidArgument>(error, message);
    throw_if_kind<FailedPrecondition>(error, message);
    throw_if_kind<NotFound>(error, message);
    throw_if_kind<ResourceExhausted>(error, message);
    throw_if_kind<DataLoss>(error, message);
    throw_if_kind<NonFinite>(error, message);
    throw;
  }
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 200;
  return fmt::format("{:?}{}", text.substr(0, longest), text.size() > longest ? "..." : "");
}

std::string printable(std::string_view text) {
  const bool is_plain = fmt::format("{:?}", text).size() == text.size() + 2;
  return is_plain ? std::string(text) : quote(text);
}

std::string first_few(const std::vector<std::string>& items, std::size_t shown) {
  if (items.empty()) return "nothing";
  if (items.size() <= shown) return fmt::format("{}", fmt::join(items, ", "));
  return fmt::format("{} and {} more", fmt::join(std::span(items).first(shown), ", "), items.size() - shown);
}

}  // namespace symgrad::detail
