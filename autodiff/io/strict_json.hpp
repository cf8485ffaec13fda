#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>

namespace symgrad::detail {

/// None unless all of `text` is one JSON object.
inline std::optional<nlohmann::json> parse_json_object(std::string_view text) {
  // The parser passes over a byte order mark, and takes a zero byte for the end of the text.
  if (text.starts_with('\xEF') || text.find('\0') != std::string_view::npos) return std::nullopt;
  nlohmann::json root = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!root.is_object()) return std::nullopt;
  return std::make_optional(std::move(root));
}

}  // namespace symgrad::detail
