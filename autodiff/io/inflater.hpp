#pragma once

#include <zlib.h>

#include <cstdint>
#include <vector>

#include "file.hpp"

namespace symgrad::detail {

/// The highest compression ratio that deflate can reach.
inline constexpr std::int64_t best_deflate_ratio = 1032;

/// Unpacks one deflated stream that starts at `begin` of a file and must not reach past `end`.
class Inflater {
 public:
  /// A gzip stream has a header and a checksum, which is tested at its end.
  enum class Wrapping { none, gzip };

  Inflater(const InputFile& file, std::int64_t begin, std::int64_t end, Wrapping wrapping);
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  /// Returns the number of bytes read, which is less than `bytes` only at the end of the stream. Throws DataLoss.
  std::int64_t read(void* destination, std::int64_t bytes);
  /// The offset in the file of the first byte that is not yet unpacked.
  std::int64_t position() const { return next_ - stream_.avail_in; }

 private:
  const InputFile& file_;
  std::int64_t next_;
  std::int64_t end_;
  std::vector<Bytef> packed_;
  z_stream stream_ = {};
  bool has_ended_ = false;
};

}  // namespace symgrad::detail
