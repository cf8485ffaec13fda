#include "idx.hpp"

#include <fmt/format.h>

#include <optional>
#include <vector>

#include "context.hpp"
#include "encoding.hpp"
#include "file_kinds.hpp"
#include "inflater.hpp"

namespace symgrad {
namespace {

using detail::Encoding;

/// The bytes of a file, unpacked if it is one or several gzip streams. zlib's `gzread` would hide what follows those.
class Stream {
 public:
  explicit Stream(const detail::InputFile& file) : file_(file), is_gzipped_(gzip_starts_at(0)) {}

  void read(void* destination, std::int64_t bytes) {
    if (!try_read(destination, bytes)) {
      file_.throw_damaged(file_.size() == 0 ? "the file is empty" : "the file is truncated");
    }
  }

  /// An upper bound on the uncompressed size.
  std::int64_t most_bytes() const { return file_.size() * (is_gzipped_ ? detail::best_deflate_ratio : 1); }

  /// Reading past the end also makes zlib check the CRC.
  void expect_end() {
    char extra = 0;
    if (try_read(&extra, 1) || position_ != file_.size()) file_.throw_damaged("unexpected bytes follow the data");
  }

 private:
  bool gzip_starts_at(std::int64_t offset) const {
    return offset + 2 <= file_.size() && file_.read(offset, 2) == "\x1F\x8B";
  }

  /// False if the data end first.
  bool try_read(void* destination, std::int64_t bytes) {
    if (is_gzipped_) return try_inflate(static_cast<std::byte*>(destination), bytes);
    if (bytes > file_.size() - position_) return false;
    file_.read(position_, bytes, destination);
    position_ += bytes;
    return true;
  }

  bool try_inflate(std::byte* destination, std::int64_t bytes) {
    for (std::int64_t done = 0; done < bytes;) {
      if (!inflater_) {
        if (!gzip_starts_at(position_)) return false;
        inflater_.emplace(file_, position_, file_.size(), detail::Inflater::Wrapping::gzip);
      }
      done += inflater_->read(destination + done, bytes - done);
      position_ = inflater_->position();
      if (done < bytes) inflater_.reset();
    }
    return true;
  }

  const detail::InputFile& file_;
  bool is_gzipped_;
  std::int64_t position_ = 0;
  std::optional<detail::Inflater> inflater_;
};

std::optional<Encoding> encoding_for(std::uint8_t code) {
  using enum Encoding::Kind;
  constexpr std::pair<int, Encoding> types[] = {{0x08, {unsigned_integer, 1, true}}, {0x09, {signed_integer, 1, true}},
                                                {0x0B, {signed_integer, 2, true}},   {0x0C, {signed_integer, 4, true}},
                                                {0x0D, {ieee_float, 4, true}},       {0x0E, {ieee_float, 8, true}}};
  for (const auto& [known, encoding] : types) {
    if (known == code) return encoding;
  }
  return {};
}

}  // namespace

Tensor read_idx(const std::filesystem::path& path) {
  const detail::InputFile file(path);
  Stream stream(file);
  std::uint8_t magic[4] = {};
  stream.read(magic, sizeof magic);
  const std::optional<Encoding> encoding = encoding_for(magic[2]);
  if (magic[0] != 0 || magic[1] != 0 || !encoding) detail::refuse_other_kind(file, "an IDX file");

  std::vector<std::int64_t> extents(magic[3]);
  stream.read(extents.data(), 4 * std::ssize(extents));
  detail::decode_in_place({Encoding::Kind::unsigned_integer, 4, true}, std::ssize(extents),
                          reinterpret_cast<std::byte*>(extents.data()));
  const Shape shape = detail::with_context(path.string(), [&] { return Shape(extents); });
  const std::int64_t bytes = detail::with_context(path.string(), [&] { return shape.elements() * encoding->size; });
  if (bytes > stream.most_bytes()) {
    file.throw_damaged(fmt::format("the file is truncated: it cannot hold the shape {}", to_string(shape)));
  }

  const DType dtype = *detail::holding_dtype(*encoding);
  Tensor tensor = detail::with_context(path.string(), [&] { return detail::allocate_tensor(dtype, shape); });
  stream.read(detail::bytes_of(tensor), bytes);
  stream.expect_end();
  detail::decode_in_place(*encoding, tensor.size(), detail::bytes_of(tensor));
  return tensor;
}

}  // namespace symgrad
