// The header of a .npy file, which is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
#pragma once

#include <string>
#include <string_view>

#include "../../../tensor/shape.hpp"
#include "../../encoding.hpp"

namespace symgrad::detail {

struct NpyHeader {
  Encoding encoding;
  bool fortran_order = false;
  Shape shape;
};

/// Throws DataLoss if the text is malformed, and InvalidArgument if its type is not a plain number.
NpyHeader parse_npy_header(std::string_view text);

/// The dict for a row-major tensor, without padding.
std::string format_npy_header(DType dtype, const Shape& shape);

}  // namespace symgrad::detail
