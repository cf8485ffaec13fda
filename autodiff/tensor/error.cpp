#include "error.hpp"

#include <fmt/format.h>

namespace symgrad::detail {

std::string located(Location location, std::string_view message) {
  if (location.file == nullptr) return std::string(message);
  if (location.line == 0) return fmt::format("{}: {}", location.file, message);
  return fmt::format("{}:{}: {}", location.file, location.line, message);
}

}  // namespace symgrad::detail
