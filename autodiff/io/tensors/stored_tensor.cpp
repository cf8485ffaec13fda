#include "stored_tensor.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "../context.hpp"

namespace symgrad::detail {

std::string describe_stored(const StoredTensor& entry) {
  return fmt::format("{}[{}]", entry.encoding ? to_string(*entry.encoding) : quote(entry.type),
                     fmt::join(entry.extents, ", "));
}

std::int64_t stored_bytes(Encoding encoding, const std::vector<std::int64_t>& extents) {
  constexpr std::int64_t most_bytes = std::int64_t{1} << 62;  // Leaves room to add an offset.
  if (std::ranges::count(extents, 0) > 0) return 0;
  std::int64_t bytes = encoding.size;
  for (const std::int64_t extent : extents) {
    if (extent > most_bytes / bytes) {
      throw ResourceExhausted(fmt::format("the size of a tensor of shape [{}] overflows", fmt::join(extents, ", ")));
    }
    bytes *= extent;
  }
  return bytes;
}

void require_fitting_span(const StoredTensor& entry) {
  if (!entry.encoding) return;
  const std::int64_t bytes = stored_bytes(*entry.encoding, entry.extents);
  if (bytes == entry.end - entry.begin) return;
  throw DataLoss(
      fmt::format("{} takes {} bytes, but {} are stored", describe_stored(entry), bytes, entry.end - entry.begin));
}

}  // namespace symgrad::detail
