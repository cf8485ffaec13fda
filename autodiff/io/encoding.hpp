// How files store elements, and how those become the elements of a Tensor.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "../tensor/dtype.hpp"
#include "tensor_file_options.hpp"

namespace symgrad::detail {

static_assert(std::endian::native == std::endian::little, "files are written straight from a tensor's memory");

/// The type and byte order of stored elements.
struct Encoding {
  enum class Kind { ieee_float, brain_float, signed_integer, unsigned_integer, boolean };
  Kind kind = Kind::ieee_float;
  int size = 4;
  bool big_endian = false;

  bool operator==(const Encoding&) const = default;
};

/// The encoding that a tensor of `dtype` has in memory.
Encoding encoding_of(DType dtype);

/// "float16", "uint64" and so on.
std::string to_string(Encoding encoding);

/// The dtype that `encoding` is widened to, if one holds all its values. For uint64 it is int64.
std::optional<DType> holding_dtype(Encoding encoding);

/// float16 or bfloat16, if `encoding` is one of them in either byte order.
std::optional<DType> short_float_of(Encoding encoding);

/// The dtype that `encoding` is read as. Throws InvalidArgument if there is none, or if `options` forbid it.
DType decoded_dtype(Encoding encoding, const TensorFileOptions& options);

/// Converts `count` stored elements at the start of `buffer`, which must have room for the result. `dtype` is their own
/// type or, by default, `holding_dtype(encoding)`. Throws InvalidArgument for a uint64 that does not fit.
void decode_in_place(Encoding encoding, std::int64_t count, std::byte* buffer, std::optional<DType> dtype = {});

}  // namespace symgrad::detail
