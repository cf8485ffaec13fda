#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "../encoding.hpp"

namespace symgrad::detail {

/// One tensor in a file of named tensors. Its type and its rank may be ones that symgrad cannot hold, which matters
/// only when it is read.
struct StoredTensor {
  std::string name;
  std::string type;                  // As the file spells it: "F32", "<f4".
  std::optional<Encoding> encoding;  // None for complex numbers, 8-bit floats and other types that we never read.
  std::vector<std::int64_t> extents;
  std::int64_t begin = 0;  // In bytes from the end of a safetensors header, or from the start of a zip member.
  std::int64_t end = 0;
};

/// Gives the stored type and shape, as in "float16[3, 2]".
std::string describe_stored(const StoredTensor& entry);

/// The bytes that these extents take in the file. Throws ResourceExhausted if that overflows.
std::int64_t stored_bytes(Encoding encoding, const std::vector<std::int64_t>& extents);

/// Throws DataLoss unless the entry has as many bytes as its shape takes. Unsupported types are not checked.
void require_fitting_span(const StoredTensor& entry);

}  // namespace symgrad::detail
