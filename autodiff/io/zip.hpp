// Reading zip archives, with or without Zip64.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "file.hpp"
#include "inflater.hpp"

namespace symgrad::detail {

struct ZipMember {
  std::string name;
  bool is_deflated = false;
  std::uint32_t checksum = 0;
  std::int64_t size = 0;   // The uncompressed size.
  std::int64_t begin = 0;  // The offset of its data in the archive.
  std::int64_t end = 0;
};

/// True if the file starts as a zip archive does.
bool is_zip(const InputFile& file);

/// The members in the order of their bytes. They do not overlap, and none claims a size that deflate cannot reach.
/// Throws DataLoss, or InvalidArgument for a member that is encrypted, or neither stored nor deflated.
std::vector<ZipMember> list_zip(const InputFile& file);

/// Reads a member sequentially, and verifies its CRC at the last byte.
class ZipMemberReader {
 public:
  ZipMemberReader(const InputFile& file, const ZipMember& member);
  /// Throws DataLoss if the member has fewer left.
  void read(void* destination, std::int64_t bytes);
  void skip(std::int64_t bytes);
  const ZipMember& member() const { return member_; }
  /// How many bytes have been read or skipped.
  std::int64_t position() const { return done_; }

 private:
  [[noreturn]] void throw_damaged(std::string_view problem) const;

  const InputFile& file_;
  const ZipMember& member_;
  std::optional<Inflater> inflater_;
  std::int64_t done_ = 0;
  std::uint32_t checksum_ = 0;
};

}  // namespace symgrad::detail
