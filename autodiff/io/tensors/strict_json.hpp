#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace symgrad::detail {

/// Frees its members before it is destroyed. The destructor of a `json` that has members allocates, and so ends the
/// program if memory has run out. Build it without initializer lists, which make such temporaries.
struct JsonObject {
  JsonObject() = default;
  JsonObject(JsonObject&&) noexcept = default;
  ~JsonObject();

  nlohmann::json root = nlohmann::json::object();
};

/// Parses a JSON object. Throws DataLoss, with a message that begins with `what`, for any other text, for a key that
/// an object has twice, and for nesting more than 128 deep. A byte order mark is skipped.
JsonObject parse_json_object(std::string_view text, std::string_view what);

}  // namespace symgrad::detail
