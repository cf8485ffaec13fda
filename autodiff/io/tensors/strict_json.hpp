#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace symgrad::detail {

/// Parses a JSON object. Throws DataLoss, with a message that begins with `what`, for any other text, for a key that
/// an object has twice, and for nesting more than 128 deep. A byte order mark is skipped.
nlohmann::json parse_json_object(std::string_view text, std::string_view what);

}  // namespace symgrad::detail
