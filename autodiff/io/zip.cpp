#include "zip.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "context.hpp"

namespace symgrad::detail {
namespace {

constexpr std::string_view member_signature = "PK\3\4";
constexpr std::string_view entry_signature = "PK\1\2";
constexpr std::string_view end_signature = "PK\5\6";
constexpr std::string_view end64_signature = "PK\6\6";
constexpr std::string_view locator_signature = "PK\6\7";

// The sizes of the records' fixed parts.
constexpr std::int64_t member_header_bytes = 30;
constexpr std::int64_t end_record_bytes = 22;
constexpr std::int64_t end64_record_bytes = 56;
constexpr std::int64_t locator_bytes = 20;

[[noreturn]] void throw_damaged_zip(const InputFile& file) { file.throw_damaged("the zip archive is damaged"); }

/// Parses the little-endian fields of zip records, in order.
class ZipFields {
 public:
  ZipFields(const InputFile& file, std::string_view bytes) : file_(file), rest_(bytes) {}

  bool is_empty() const { return rest_.empty(); }
  std::string_view take(std::int64_t bytes) {
    if (bytes > std::ssize(rest_)) throw_damaged_zip(file_);
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }
  void expect(std::string_view signature) {
    if (take(std::ssize(signature)) != signature) throw_damaged_zip(file_);
  }
  /// The result is bounded, so that a sum of a few cannot overflow.
  std::int64_t number(int bytes) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(bytes).data(), bytes);
    if (value >> 60 != 0) throw_damaged_zip(file_);
    return static_cast<std::int64_t>(value);
  }

 private:
  const InputFile& file_;
  std::string_view rest_;
};

// Finds the end-of-central-directory record, which ends in a comment of variable length.
std::int64_t find_end_record(const InputFile& file) {
  const std::int64_t first = std::max<std::int64_t>(0, file.size() - end_record_bytes - UINT16_MAX);
  const std::string tail = file.read(first, file.size() - first);
  for (std::int64_t at = std::ssize(tail) - end_record_bytes; at >= 0; --at) {
    const std::string_view record = std::string_view(tail).substr(at);
    if (!record.starts_with(end_signature)) continue;
    const std::int64_t comment_bytes = ZipFields(file, record.substr(end_record_bytes - 2)).number(2);
    if (end_record_bytes + comment_bytes == std::ssize(record)) return first + at;
  }
  file.throw_damaged("the zip archive is truncated, or unexpected bytes follow the data");
}

/// The bytes of the central directory, and the offset at which it starts.
std::pair<std::string, std::int64_t> read_directory(const InputFile& file) {
  std::int64_t end = find_end_record(file);
  std::string record = file.read(end, end_record_bytes);
  const std::string locator = end >= locator_bytes ? file.read(end - locator_bytes, locator_bytes) : "";
  const bool is_64 = locator.starts_with(locator_signature);
  if (is_64) {
    end = ZipFields(file, std::string_view(locator).substr(8)).number(8);
    record = file.read(end, end64_record_bytes);
  }
  ZipFields fields(file, record);
  fields.expect(is_64 ? end64_signature : end_signature);
  fields.take(is_64 ? 36 : 8);  // Versions, disks and counts.
  const std::int64_t bytes = fields.number(is_64 ? 8 : 4);
  const std::int64_t begin = fields.number(is_64 ? 8 : 4);
  if (begin + bytes != end) throw_damaged_zip(file);
  return {file.read(begin, bytes), begin};
}

// A 32-bit field that holds 0xFFFFFFFF has its real value in the Zip64 extra field, whose id is 1.
void read_zip64_fields(const InputFile& file, std::string_view extras, std::initializer_list<std::int64_t*> fields) {
  for (ZipFields records(file, extras); !records.is_empty();) {
    const std::int64_t kind = records.number(2);
    ZipFields values(file, records.take(records.number(2)));
    if (kind != 1) continue;
    for (std::int64_t* field : fields) {
      if (*field == UINT32_MAX) *field = values.number(8);
    }
    return;
  }
}

// Skips the member's local header, whose extra fields may differ from those in the central directory.
std::int64_t find_member_data(const InputFile& file, std::int64_t header_offset, const std::string& name) {
  const std::string header = file.read(header_offset, member_header_bytes + std::ssize(name));
  ZipFields fields(file, header);
  fields.expect(member_signature);
  fields.take(22);
  const std::int64_t name_bytes = fields.number(2);
  const std::int64_t extra_bytes = fields.number(2);
  if (fields.take(name_bytes) != name) throw_damaged_zip(file);
  return header_offset + std::ssize(header) + extra_bytes;
}

ZipMember take_directory_entry(const InputFile& file, ZipFields& fields) {
  constexpr int stored = 0;
  ZipMember member;
  fields.expect(entry_signature);
  fields.take(4);  // Versions.
  const bool is_encrypted = fields.number(2) % 2 == 1;
  const std::int64_t method = fields.number(2);
  fields.take(4);  // The time.
  member.checksum = static_cast<std::uint32_t>(fields.number(4));
  std::int64_t packed_bytes = fields.number(4);
  member.size = fields.number(4);
  const std::int64_t name_bytes = fields.number(2);
  const std::int64_t extra_bytes = fields.number(2);
  const std::int64_t comment_bytes = fields.number(2);
  fields.take(8);  // The disk and the attributes.
  std::int64_t header_offset = fields.number(4);
  member.name = fields.take(name_bytes);
  read_zip64_fields(file, fields.take(extra_bytes), {&member.size, &packed_bytes, &header_offset});
  fields.take(comment_bytes);

  member.is_deflated = method == Z_DEFLATED;
  if (is_encrypted || (method != stored && !member.is_deflated)) {
    throw InvalidArgument(fmt::format("{}: {} is {}; unpack the archive and save it again", file.path().string(),
                                      quote(member.name), is_encrypted ? "encrypted" : "neither stored nor deflated"));
  }
  if (member.is_deflated ? member.size / best_deflate_ratio > packed_bytes : member.size != packed_bytes) {
    file.throw_damaged(fmt::format("{} claims {} bytes, which its {} in the archive cannot hold", quote(member.name),
                                   member.size, packed_bytes));
  }
  member.begin = find_member_data(file, header_offset, member.name);
  member.end = member.begin + packed_bytes;
  return member;
}

}  // namespace

bool is_zip(const InputFile& file) {
  const std::string start = file.start(std::ssize(member_signature));
  return start == member_signature || start == end_signature;
}

std::vector<ZipMember> list_zip(const InputFile& file) {
  const auto [directory, directory_begin] = read_directory(file);
  std::vector<ZipMember> members;
  for (ZipFields fields(file, directory); !fields.is_empty();) members.push_back(take_directory_entry(file, fields));
  std::ranges::sort(members, {}, &ZipMember::begin);
  for (std::size_t i = 0; i < members.size(); ++i) {
    const std::int64_t limit = i + 1 < members.size() ? members[i + 1].begin - member_header_bytes : directory_begin;
    if (members[i].end > limit) throw_damaged_zip(file);
  }
  return members;
}

ZipMemberReader::ZipMemberReader(const InputFile& file, const ZipMember& member) : file_(file), member_(member) {
  if (member.is_deflated) inflater_.emplace(file, member.begin, member.end, Inflater::Wrapping::none);
}

void ZipMemberReader::read(void* destination, std::int64_t bytes) {
  if (bytes == 0) return;
  if (bytes > member_.size - done_) throw_damaged("is truncated");
  if (!inflater_) {
    file_.read(member_.begin + done_, bytes, destination);
  } else if (inflater_->read(destination, bytes) != bytes) {
    throw_damaged("is truncated");
  }
  checksum_ = crc32_z(checksum_, static_cast<const Bytef*>(destination), bytes);
  done_ += bytes;
  if (done_ == member_.size && checksum_ != member_.checksum) throw_damaged("does not match its checksum");
}

void ZipMemberReader::skip(std::int64_t bytes) {
  std::vector<char> ignored(std::min<std::int64_t>(bytes, 1 << 16));
  for (; bytes > 0; bytes -= std::ssize(ignored)) read(ignored.data(), std::min(bytes, std::ssize(ignored)));
}

void ZipMemberReader::throw_damaged(std::string_view problem) const {
  file_.throw_damaged(fmt::format("{} {}", quote(member_.name), problem));
}

}  // namespace symgrad::detail
