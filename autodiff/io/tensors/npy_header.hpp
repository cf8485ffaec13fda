// The start of a .npy file, which ends in a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "../../tensor/tensor.hpp"
#include "../encoding.hpp"

namespace symgrad::detail {

inline constexpr std::string_view npy_signature = "\x93NUMPY";

struct NpyHeader {
  std::string type;                  // As the file spells it. That of a structured array is a list in brackets.
  std::optional<Encoding> encoding;  // None unless the type is a real number or a bool.
  bool fortran_order = false;
  std::vector<std::int64_t> extents;
  std::int64_t bytes = 0;  // The size of the header, which the elements follow.
};

/// `read` gives the next bytes or throws. A malformed header throws DataLoss, prefixed with `context`.
NpyHeader read_npy_header(const std::function<void(void* destination, std::int64_t bytes)>& read,
                          std::string_view context);

/// The whole header of a row-major tensor, magic string included.
std::string format_npy_header(DType dtype, const Shape& shape);

/// Converts a tensor whose elements were read in column-major order to row-major order.
Tensor from_fortran_order(const Tensor& stored);

}  // namespace symgrad::detail
