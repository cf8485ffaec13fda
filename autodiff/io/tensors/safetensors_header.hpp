// The JSON header of a safetensors file.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "stored_tensor.hpp"

namespace symgrad::detail {

struct SafetensorsHeader {
  std::vector<StoredTensor> entries;  // In the order of their bytes, which have no gaps.
  std::map<std::string, std::string> metadata;

  std::int64_t data_bytes() const { return entries.empty() ? 0 : entries.back().end; }
};

std::string_view safetensors_type(DType dtype);

/// Throws DataLoss unless the text is well formed and the entries fit their shapes and each other.
SafetensorsHeader parse_safetensors_header(std::string_view text);

/// Pads the text to align the data. Throws InvalidArgument for a name that is repeated, reserved or not UTF-8.
std::string format_safetensors_header(const SafetensorsHeader& header);

}  // namespace symgrad::detail
