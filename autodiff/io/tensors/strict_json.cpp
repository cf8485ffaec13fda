#include "strict_json.hpp"

#include <fmt/format.h>

#include <set>

#include "../context.hpp"

namespace symgrad::detail {
namespace {

// This is a separate pass that discards values, since the parser takes quadratic time if a callback keeps them.
void check_keys_and_depth(std::string_view text, std::string_view what) {
  using enum nlohmann::json::parse_event_t;
  constexpr int most_depth = 128;
  std::vector<std::set<std::string>> keys_by_depth(most_depth + 1);
  const auto check = [&](int depth, nlohmann::json::parse_event_t event, const nlohmann::json& parsed) {
    if (event == object_start || event == array_start) {
      if (depth == most_depth) throw DataLoss(fmt::format("{} is nested more than {} deep", what, most_depth));
      keys_by_depth[depth + 1].clear();
    }
    if (event != key) return false;
    const auto& name = parsed.get_ref<const std::string&>();
    if (keys_by_depth[depth].insert(name).second) return false;
    throw DataLoss(fmt::format("{} has the key {} twice", what, quote(name)));
  };
  std::ignore = nlohmann::json::parse(text, check);
}

void free_members(nlohmann::json& value) noexcept {
  if (!value.is_structured()) return;
  for (nlohmann::json& member : value) free_members(member);
  value.clear();
}

}  // namespace

JsonObject::~JsonObject() { free_members(root); }

JsonObject parse_json_object(std::string_view text, std::string_view what) try {
  // The parser would take a zero byte for the end of the text.
  if (text.find('\0') != std::string_view::npos) {
    throw DataLoss(fmt::format("{} is not valid JSON in UTF-8: it has a zero byte", what));
  }
  check_keys_and_depth(text, what);
  JsonObject object;
  object.root = nlohmann::json::parse(text);
  if (!object.root.is_object()) throw DataLoss(fmt::format("{} is not a JSON object", what));
  return object;
} catch (const nlohmann::json::exception& error) {
  throw DataLoss(fmt::format("{} is not valid JSON in UTF-8: {}", what, printable(error.what())));
}

}  // namespace symgrad::detail
