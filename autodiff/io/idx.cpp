#include "idx.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <memory>
#include <vector>

#include "context.hpp"
#include "encoding.hpp"
#include "file_kinds.hpp"
#include "inflater.hpp"

namespace symgrad {
namespace {

using detail::Encoding;

/// The bytes of a file, unpacked if it is gzipped.
class Stream {
 public:
  explicit Stream(const detail::InputFile& file) : file_(file), stream_(nullptr, gzclose) {
    const int own = fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);
    if (own < 0) detail::throw_file_error(file.path(), "read", errno);
    stream_.reset(gzdopen(own, "rb"));
    if (stream_) return;
    close(own);  // zlib owns it only if it succeeds.
    detail::throw_file_error(file.path(), "read", ENOMEM);
  }

  /// False if the data end first.
  bool try_read(void* destination, std::int64_t bytes) {
    const auto count = static_cast<std::int64_t>(gzfread(destination, 1, bytes, stream_.get()));
    int code = Z_OK;
    gzerror(stream_.get(), &code);
    if (code == Z_ERRNO) detail::throw_file_error(file_.path(), "read", errno);
    if (code == Z_MEM_ERROR) detail::throw_file_error(file_.path(), "unpack", ENOMEM);
    if (code == Z_BUF_ERROR) throw_truncated();
    if (code != Z_OK) file_.throw_damaged("the gzip data are damaged");
    return count == bytes;
  }

  void read(void* destination, std::int64_t bytes) {
    if (!try_read(destination, bytes)) throw_truncated();
  }

  /// An upper bound on the uncompressed size.
  std::int64_t most_bytes() { return file_.size() * (gzdirect(stream_.get()) != 0 ? 1 : detail::best_deflate_ratio); }

  /// Reading past the end also makes zlib check the CRC.
  void expect_end() {
    const bool is_all_used = gzoffset(stream_.get()) == file_.size();
    char extra = 0;
    if (try_read(&extra, 1) || (!is_all_used && gzdirect(stream_.get()) == 0 && has_junk_after_gzip())) {
      file_.throw_damaged("unexpected bytes follow the data");
    }
  }

 private:
  // A file may be several gzip streams, and zlib's reader silently ignores whatever else follows one.
  bool has_junk_after_gzip() const {
    std::vector<char> ignored(1 << 16);
    std::int64_t end = 0;
    while (end + 2 <= file_.size() && file_.read(end, 2) == "\x1F\x8B") {
      detail::Inflater inflater(file_, end, file_.size(), detail::Inflater::Wrapping::gzip);
      while (inflater.read(ignored.data(), std::ssize(ignored)) > 0) continue;
      end = inflater.position();
    }
    return end != file_.size();
  }

  [[noreturn]] void throw_truncated() const {
    file_.throw_damaged(file_.size() == 0 ? "the file is empty" : "the file is truncated");
  }
  const detail::InputFile& file_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> stream_;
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
