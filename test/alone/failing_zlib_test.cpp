// This program replaces two functions of zlib, to report a lack of memory as zlib does.
#include <dlfcn.h>
#include <zlib.h>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace {

enum class Failure { none, opening, unpacking };

Failure failure = Failure::none;

template <typename Function>
Function* original(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): zlib's names.
extern "C" int inflateInit2_(z_streamp stream, int window_bits, const char* version, int stream_size) {
  if (failure == Failure::opening) return Z_MEM_ERROR;
  return original<decltype(inflateInit2_)>("inflateInit2_")(stream, window_bits, version, stream_size);
}
extern "C" int inflate(z_streamp strm, int flush) {
  return failure == Failure::unpacking ? Z_MEM_ERROR : original<decltype(inflate)>("inflate")(strm, flush);
}

namespace symgrad::test {
namespace {

std::ptrdiff_t open_descriptors() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

TEST_CASE("zlib's lack of memory is named as such, leaves no file open, and the next read works") {
  using namespace std::string_literals;
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.write("labels.idx", gzipped("\0\0\x08\x01\0\0\0\x02\x07\x09"s));
  const std::ptrdiff_t descriptors = open_descriptors();

  failure = GENERATE(Failure::opening, Failure::unpacking);
  CHECK_ERROR(read_idx(path), ResourceExhausted, "labels.idx: ", "memory");
  CHECK(open_descriptors() == descriptors);

  failure = Failure::none;
  CHECK(doubles(read_idx(path)) == Doubles{7, 9});
}

}  // namespace
}  // namespace symgrad::test
