// NumPy's spellings of element types.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "../encoding.hpp"

namespace symgrad::detail {

/// What `numpy.dtype(text)` is on 64-bit Linux, if that is a real number or a bool: "<f4", "<f", "?" or "float32".
std::optional<Encoding> npy_encoding(std::string_view text);

/// The spelling that `numpy.save` writes. Throws InvalidArgument if NumPy has no such type.
std::string npy_type(DType dtype);

}  // namespace symgrad::detail
