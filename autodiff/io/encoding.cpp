#include "encoding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "../tensor/error.hpp"

namespace symgrad::detail {
namespace {

using enum Encoding::Kind;

std::int64_t from_uint64(std::uint64_t number) {
  if (number > INT64_MAX) throw InvalidArgument(fmt::format("the uint64 {} does not fit int64", number));
  return static_cast<std::int64_t>(number);
}

// Goes from the last element to the first, so that a wider result never lands on an element that is still unread.
template <class Stored, class Convert>
void convert_in_place(std::int64_t count, std::byte* buffer, Convert convert) {
  for (std::int64_t i = count - 1; i >= 0; --i) {
    Stored stored;
    std::memcpy(&stored, buffer + i * sizeof stored, sizeof stored);
    const auto result = convert(stored);
    std::memcpy(buffer + i * sizeof result, &result, sizeof result);
  }
}

template <class Stored, class Result>
void cast_in_place(std::int64_t count, std::byte* buffer) {
  convert_in_place<Stored>(count, buffer, [](Stored stored) { return static_cast<Result>(stored); });
}

}  // namespace

Encoding encoding_of(DType dtype) {
  const auto size = static_cast<int>(size_of(dtype));
  switch (dtype) {
    case DType::float32:
    case DType::float64:
    case DType::float16:
      return {ieee_float, size};
    case DType::bfloat16:
      return {brain_float, size};
    case DType::int32:
    case DType::int64:
      return {signed_integer, size};
    case DType::uint8:
      return {unsigned_integer, size};
    case DType::boolean:
      return {boolean, size};
  }
  throw_unexpected_dtype();
}

std::string to_string(Encoding encoding) {
  if (encoding.kind == boolean) return "bool";
  constexpr std::string_view names[] = {"float", "bfloat", "int", "uint"};
  return fmt::format("{}{}", names[static_cast<int>(encoding.kind)], 8 * encoding.size);
}

std::optional<DType> holding_dtype(Encoding encoding) {
  const int size = encoding.size;
  if (size != 1 && size != 2 && size != 4 && size != 8) return {};
  switch (encoding.kind) {
    case ieee_float:
      if (size == 1) return {};
      return size == 8 ? DType::float64 : DType::float32;
    case brain_float:
      return DType::float32;
    case signed_integer:
      return size == 8 ? DType::int64 : DType::int32;
    case unsigned_integer:
      return size == 1 ? DType::uint8 : size == 2 ? DType::int32 : DType::int64;
    case boolean:
      return size == 1 ? std::optional(DType::boolean) : std::nullopt;
  }
  return {};
}

std::optional<DType> short_float_of(Encoding encoding) {
  if (encoding.kind == brain_float) return DType::bfloat16;
  if (encoding.kind == ieee_float && encoding.size == 2) return DType::float16;
  return {};
}

DType decoded_dtype(Encoding encoding, const TensorFileOptions& options) {
  const std::optional<DType> short_float = short_float_of(encoding);
  if (short_float && options.keep_16_bit) return *short_float;
  const std::optional<DType> dtype = holding_dtype(encoding);
  if (!dtype) throw InvalidArgument(fmt::format("the type {} is not supported", to_string(encoding)));
  const Encoding held = encoding_of(*dtype);
  if ((held.kind != encoding.kind || held.size != encoding.size) && !options.widen) {
    throw InvalidArgument(fmt::format("the type {} is read only if the option widen is set, and then as {}{}",
                                      to_string(encoding), to_string(*dtype),
                                      short_float ? "; with keep_16_bit, it is read as it is" : ""));
  }
  return *dtype;
}

void decode_in_place(Encoding encoding, std::int64_t count, std::byte* buffer, std::optional<DType> dtype) {
  const int size = encoding.size;
  if (encoding.big_endian && size > 1) {
    for (std::int64_t i = 0; i < count; ++i) std::reverse(buffer + i * size, buffer + (i + 1) * size);
  }
  if (dtype && is_short_float(*dtype)) return;
  switch (encoding.kind) {
    case ieee_float:
      if (size == 2) cast_in_place<Float16, float>(count, buffer);
      break;
    case brain_float:
      cast_in_place<BFloat16, float>(count, buffer);
      break;
    case signed_integer:
      if (size == 1) cast_in_place<std::int8_t, std::int32_t>(count, buffer);
      if (size == 2) cast_in_place<std::int16_t, std::int32_t>(count, buffer);
      break;
    case unsigned_integer:
      if (size == 2) cast_in_place<std::uint16_t, std::int32_t>(count, buffer);
      if (size == 4) cast_in_place<std::uint32_t, std::int64_t>(count, buffer);
      if (size == 8) convert_in_place<std::uint64_t>(count, buffer, from_uint64);
      break;
    case boolean:  // A file may hold any byte, but a C++ bool must be 0 or 1.
      cast_in_place<std::uint8_t, bool>(count, buffer);
      break;
  }
}

}  // namespace symgrad::detail
