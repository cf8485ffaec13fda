#include "format.hpp"

#include <fmt/format.h>

namespace symgrad::detail {

fmt::appender format_text(const fmt::formatter<fmt::string_view>& formatter, std::string_view text,
                          fmt::format_context& context) {
  return formatter.format({text.data(), text.size()}, context);
}

}  // namespace symgrad::detail
