#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace symgrad {

/// The type of a tensor's elements.
enum class DType { float32, float64, int32, int64, uint8, boolean };

/// The C++ types of the six dtypes.
template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, std::int32_t> ||
                  std::same_as<T, std::int64_t> || std::same_as<T, std::uint8_t> || std::same_as<T, bool>;

/// Any C++ number. Where one is accepted, it takes the dtype that its place calls for.
template <class T>
concept Number = std::is_arithmetic_v<T>;

/// The dtype whose elements are `T`.
template <Element T>
inline constexpr DType dtype_of = std::same_as<T, float>          ? DType::float32
                                  : std::same_as<T, double>       ? DType::float64
                                  : std::same_as<T, std::int32_t> ? DType::int32
                                  : std::same_as<T, std::int64_t> ? DType::int64
                                  : std::same_as<T, std::uint8_t> ? DType::uint8
                                                                  : DType::boolean;

/// True for float32 and float64, the dtypes that have gradients.
constexpr bool is_float(DType dtype) { return dtype == DType::float32 || dtype == DType::float64; }

/// The bytes that one element takes.
constexpr std::int64_t size_of(DType dtype) {
  if (dtype == DType::float64 || dtype == DType::int64) return 8;
  return dtype == DType::float32 || dtype == DType::int32 ? 4 : 1;
}

/// "float32", "float64", "int32", "int64", "uint8" or "bool".
constexpr std::string_view to_string(DType dtype) {
  constexpr std::string_view names[] = {"float32", "float64", "int32", "int64", "uint8", "bool"};
  return names[static_cast<int>(dtype)];
}

namespace detail {

inline constexpr int dtype_count = 6;

/// True for the dtypes that indices and extents may have.
constexpr bool is_index(DType dtype) { return dtype == DType::int32 || dtype == DType::int64; }

/// Calls `f(T{})` with the C++ type of `dtype`.
template <class F>
decltype(auto) with_element(DType dtype, F&& f) {
  switch (dtype) {
    case DType::float32:
      return f(float{});
    case DType::float64:
      return f(double{});
    case DType::int32:
      return f(std::int32_t{});
    case DType::int64:
      return f(std::int64_t{});
    case DType::uint8:
      return f(std::uint8_t{});
    default:
      return f(bool{});
  }
}

/// As `with_element`, for a dtype that is known to be a float.
template <class F>
decltype(auto) with_float(DType dtype, F&& f) {
  return dtype == DType::float32 ? f(float{}) : f(double{});
}

/// As `with_element`, for a dtype that is known to be int32 or int64.
template <class F>
decltype(auto) with_index(DType dtype, F&& f) {
  return dtype == DType::int32 ? f(std::int32_t{}) : f(std::int64_t{});
}

}  // namespace detail
}  // namespace symgrad
