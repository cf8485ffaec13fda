// The JSON header of a safetensors file.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "../../../tensor/shape.hpp"
#include "../../encoding.hpp"

namespace symgrad::detail {

/// One tensor in a safetensors file.
struct StoredTensor {
  std::string name;
  std::string type;  // As the file spells it: "F32", "BF16".
  Shape shape;
  std::int64_t begin = 0;  // In bytes from the end of the header.
  std::int64_t end = 0;
};

struct SafetensorsHeader {
  std::vector<StoredTensor> entries;  // In the order of their bytes, which have no gaps.
  std::map<std::string, std::string> metadata;

  std::int64_t data_bytes() const { return entries.empty() ? 0 : entries.back().end; }
};

/// The encoding that `type` names. Empty for complex numbers, 8-bit floats and other types that we never read.
std::optional<Encoding> safetensors_encoding(std::string_view type);
std::string_view safetensors_type(DType dtype);

/// Throws DataLoss unless the text is well formed and the entries fit their shapes and each other.
SafetensorsHeader parse_safetensors_header(std::string_view text);

/// Padded so that the data are aligned. Throws InvalidArgument for a name that is repeated, reserved or not UTF-8.
std::string format_safetensors_header(const SafetensorsHeader& header);

}  // namespace symgrad::detail
