#include "inflater.hpp"

#include <algorithm>
#include <cerrno>

namespace symgrad::detail {

Inflater::Inflater(const InputFile& file, std::int64_t begin, std::int64_t end, Wrapping wrapping)
    : file_(file), next_(begin), end_(end), packed_(std::min<std::int64_t>(end - begin, 1 << 16)) {
  const int window_bits = wrapping == Wrapping::gzip ? MAX_WBITS + 16 : -MAX_WBITS;
  if (inflateInit2(&stream_, window_bits) != Z_OK) throw_file_error(file.path(), "unpack", ENOMEM);
}

std::int64_t Inflater::read(void* destination, std::int64_t bytes) {
  std::int64_t done = 0;
  while (done < bytes && !has_ended_) {
    if (stream_.avail_in == 0) {
      const std::int64_t count = std::min(end_ - next_, std::ssize(packed_));
      file_.read(next_, count, packed_.data());
      next_ += count;
      stream_.next_in = packed_.data();
      stream_.avail_in = static_cast<uInt>(count);
    }
    const std::int64_t room = std::min<std::int64_t>(bytes - done, INT32_MAX);
    stream_.next_out = static_cast<Bytef*>(destination) + done;
    stream_.avail_out = static_cast<uInt>(room);
    const int code = inflate(&stream_, Z_NO_FLUSH);
    if (code == Z_MEM_ERROR) throw_file_error(file_.path(), "unpack", ENOMEM);
    if (code == Z_BUF_ERROR && next_ == file_.size()) file_.throw_damaged("the file is truncated");
    if (code != Z_OK && code != Z_STREAM_END) file_.throw_damaged("the compressed data are damaged");
    has_ended_ = code == Z_STREAM_END;
    done += room - stream_.avail_out;
  }
  return done;
}

}  // namespace symgrad::detail
