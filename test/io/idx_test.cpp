#include "samples.hpp"

using namespace symgrad;
using namespace symgrad::test;
using namespace std::string_literals;

namespace {

const std::string matrix = "\0\0\x08\x02\0\0\0\x02\0\0\0\x03\x01\x02\x03\x04\x05\xFF"s;

Tensor read_idx_bytes(const std::string& bytes) { return read_idx(TemporaryFolder().write("data.idx", bytes)); }

}  // namespace

TEST_CASE("IDX files are read plain or gzipped") {
  CHECK(shown(read_idx_bytes(matrix)) == "uint8[2, 3] [[1, 2, 3], [4, 5, 255]]");
  CHECK(shown(read_idx_bytes(gzipped(matrix))) == shown(read_idx_bytes(matrix)));
  CHECK(shown(read_idx_bytes("\0\0\x09\x01\0\0\0\x02\xFF\x01"s)) == "int32[2] [-1, 1]");
  CHECK(shown(read_idx_bytes("\0\0\x0B\x01\0\0\0\x02\xFF\xFE\x01\0"s)) == "int32[2] [-2, 256]");
  CHECK(shown(read_idx_bytes("\0\0\x0C\0\0\x01\0\0"s)) == "int32[] 65536");
  CHECK(shown(read_idx_bytes("\0\0\x0D\0\x3F\xC0\0\0"s)) == "float32[] 1.5");
  CHECK(shown(read_idx_bytes("\0\0\x0E\0\x3F\xF8\0\0\0\0\0\0"s)) == "float64[] 1.5");
  CHECK(shown(read_idx_bytes("\0\0\x08\x01\0\0\0\0"s)) == "uint8[0] []");
}

TEST_CASE("a gzipped IDX file may be several streams, but nothing else may follow them") {
  const std::string parts = gzipped(matrix.substr(0, 5)) + gzipped(matrix.substr(5)) + gzipped("");
  CHECK(shown(read_idx_bytes(parts)) == shown(read_idx_bytes(matrix)));
  for (const std::string& junk : {"x"s, "\x1F"s, "\0\0\0\0"s, std::string(100'000, 'x'), "x" + gzipped(matrix)}) {
    CHECK_ERROR(read_idx_bytes(gzipped(matrix) + junk), DataLoss, "data.idx: ", "follow the data");
    CHECK_ERROR(read_idx_bytes(parts + junk), DataLoss, "data.idx: ", "follow the data");
  }
}

TEST_CASE("damaged IDX files are refused") {
  check_wrong_lengths(matrix, read_idx);
  std::string packed = gzipped(matrix);
  for (std::size_t size = 1; size < packed.size(); ++size) {
    CAPTURE(size);
    CHECK_ERROR(read_idx_bytes(packed.substr(0, size)), DataLoss, "data.idx: ", "truncated");
  }
  packed[packed.size() - 5] ^= 1;  // In the CRC.
  CHECK_ERROR(read_idx_bytes(packed), DataLoss, "data.idx: ", "damaged");
  CHECK_ERROR(read_idx(sample("uint8.npy")), DataLoss, "uint8.npy: ", "not an IDX file");
  CHECK_ERROR(read_idx_bytes(gzipped("\0\0\x08\x01\xFF\xFF\xFF\xFF"s)), DataLoss, "cannot hold the shape [4294967295]");
  CHECK_ERROR(read_idx_bytes("\0\0\x08\x03"s + std::string(12, '\xFF')), ResourceExhausted, "data.idx: ", "overflows");
  CHECK_ERROR(read_idx_bytes("\0\0\x08\x09"s + std::string(36, '\0')), ResourceExhausted, "data.idx: ", "rank 9");
}
