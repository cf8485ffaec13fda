// The tensors that test/data/io/make.py writes, and checks that all readers share.
#pragma once

#include <cmath>
#include <map>
#include <symgrad/symgrad.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"

namespace symgrad::test {

inline std::filesystem::path sample(const std::string& name) { return data_path("io/" + name); }

/// Dtype, shape and elements, as "int32[2] [1, 2]". Floats print exactly.
inline std::string shown(const Tensor& tensor) {
  return fmt::format("{}{} {}", tensor.dtype(), tensor.shape(), tensor);
}

inline const std::map<std::string, std::string> plain_samples = {
    {"float32", "float32[2, 3] [[0, 1, 2], [3, 4, 5]]"},
    {"float64", "float64[2, 3] [[0, 1, 2], [3, 4, 5]]"},
    {"int32", "int32[2, 3] [[0, 1, 2], [3, 4, 5]]"},
    {"int64", "int64[2, 3] [[0, 1, 2], [3, 4, 5]]"},
    {"uint8", "uint8[2, 3] [[0, 1, 2], [3, 4, 5]]"},
    {"bool", "bool[2, 3] [[false, true, true], [true, true, true]]"},
    {"scalar", "float64[] 2.5"},
    {"empty", "float32[0, 3] []"},
    {"vector", "int32[1] [7]"}};

inline const std::string widened_float16 = "float32[6] [1.5, -0, 5.9604645e-08, 65504, -inf, nan]";

/// Checks that `read` refuses every proper prefix of `bytes`, and `bytes` with one more, naming the file.
template <class Read>
void check_wrong_lengths(const std::string& bytes, const Read& read) {
  const TemporaryFolder folder;
  CHECK_ERROR(read(folder.write("cut", "")), DataLoss, "/cut: ", "empty");
  for (std::size_t size = 1; size < bytes.size(); ++size) {
    CAPTURE(size);
    CHECK_ERROR(read(folder.write("cut", bytes.substr(0, size))), DataLoss, "/cut: ", "truncated");
  }
  CHECK_ERROR(read(folder.write("long", bytes + 'x')), DataLoss, "/long: ", "follow the data");
}

}  // namespace symgrad::test
