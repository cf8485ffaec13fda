#include "npy_type.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "../../tensor/error.hpp"

namespace symgrad::detail {
namespace {

struct NumpyType {
  Encoding encoding;
  std::string_view code;     // Kind and size, as in "f4". A byte order may precede this or a letter.
  std::string_view letters;  // The one-letter codes of the type.
  std::string_view names;    // Separated by spaces, NumPy 1's included.
};

constexpr NumpyType numpy_types[] = {
    {{Encoding::Kind::boolean, 1}, "b1", "?", " bool bool_ bool8 "},
    {{Encoding::Kind::ieee_float, 2}, "f2", "e", " float16 half "},
    {{Encoding::Kind::ieee_float, 4}, "f4", "f", " float32 single "},
    {{Encoding::Kind::ieee_float, 8}, "f8", "d", " float64 double float float_ "},
    {{Encoding::Kind::ieee_float, 16}, "f16", "g", " float128 longdouble longfloat "},
    {{Encoding::Kind::signed_integer, 1}, "i1", "b", " int8 byte "},
    {{Encoding::Kind::signed_integer, 2}, "i2", "h", " int16 short "},
    {{Encoding::Kind::signed_integer, 4}, "i4", "i", " int32 intc "},
    {{Encoding::Kind::signed_integer, 8}, "i8", "lqnp", " int64 int int_ int0 intp long longlong "},
    {{Encoding::Kind::unsigned_integer, 1}, "u1", "B", " uint8 ubyte "},
    {{Encoding::Kind::unsigned_integer, 2}, "u2", "H", " uint16 ushort "},
    {{Encoding::Kind::unsigned_integer, 4}, "u4", "I", " uint32 uintc "},
    {{Encoding::Kind::unsigned_integer, 8}, "u8", "LQNP", " uint64 uint uint0 uintp ulong ulonglong "}};

}  // namespace

std::optional<Encoding> npy_encoding(std::string_view text) {
  constexpr std::size_t nowhere = std::string_view::npos;
  const std::string_view bare = text.substr(text.find_first_of("<>|=") == 0 ? 1 : 0);
  for (const NumpyType& type : numpy_types) {
    const bool is_letter = bare.size() == 1 && type.letters.find(bare) != nowhere;
    const bool is_name = text.find(' ') == nowhere && type.names.find(fmt::format(" {} ", text)) != nowhere;
    if (bare == type.code || is_letter || is_name) {
      return Encoding{type.encoding.kind, type.encoding.size, text.starts_with('>')};
    }
  }
  return {};
}

std::string npy_type(DType dtype) {
  const NumpyType* type = std::ranges::find(numpy_types, encoding_of(dtype), &NumpyType::encoding);
  if (type == std::end(numpy_types)) {
    throw InvalidArgument(
        fmt::format("NumPy has no {}: cast the tensor to float32, or write a safetensors file", to_string(dtype)));
  }
  return fmt::format("{}{}", type->encoding.size == 1 ? '|' : '<', type->code);
}

}  // namespace symgrad::detail
