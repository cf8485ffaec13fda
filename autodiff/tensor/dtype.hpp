#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <type_traits>

#include "short_float.hpp"

namespace symgrad {

/// The type of a tensor's elements. An op on float16 or bfloat16 computes in float32, and rounds its results.
enum class DType { float32, float64, int32, int64, uint8, boolean, float16, bfloat16 };

/// The C++ types of the dtypes.
template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, std::int32_t> ||
                  std::same_as<T, std::int64_t> || std::same_as<T, std::uint8_t> || std::same_as<T, bool> ||
                  std::same_as<T, Float16> || std::same_as<T, BFloat16>;

/// Any C++ number. Where one is accepted, it takes the dtype that its place calls for.
template <class T>
concept Number = std::is_arithmetic_v<T>;

namespace detail {

enum class DTypeKind { floating, signed_integer, unsigned_integer, boolean };

struct DTypeTraits {
  std::string_view name;
  DTypeKind kind = DTypeKind::boolean;
  std::int64_t size = 0;  // In bytes.
};

// No switch over a DType has a default case, so the compiler names each one that a new dtype must join.
constexpr DTypeTraits declared_traits(DType dtype) {
  switch (dtype) {
    case DType::float32:
      return {"float32", DTypeKind::floating, 4};
    case DType::float64:
      return {"float64", DTypeKind::floating, 8};
    case DType::int32:
      return {"int32", DTypeKind::signed_integer, 4};
    case DType::int64:
      return {"int64", DTypeKind::signed_integer, 8};
    case DType::uint8:
      return {"uint8", DTypeKind::unsigned_integer, 1};
    case DType::boolean:
      return {"bool", DTypeKind::boolean, 1};
    case DType::float16:
      return {"float16", DTypeKind::floating, 2};
    case DType::bfloat16:
      return {"bfloat16", DTypeKind::floating, 2};
  }
  return {};
}

inline constexpr int dtype_count = [] {
  int count = 0;
  while (declared_traits(static_cast<DType>(count)).size > 0) ++count;
  return count;
}();

/// An array with `entry_for(dtype)` at the `dtype_index` of each dtype.
template <class F>
constexpr auto dtype_table(const F& entry_for) {
  std::array<decltype(entry_for(DType())), dtype_count> table = {};
  for (int i = 0; i < dtype_count; ++i) table[i] = entry_for(static_cast<DType>(i));
  return table;
}
constexpr int dtype_index(DType dtype) { return static_cast<int>(dtype); }

inline constexpr std::array all_dtypes = dtype_table([](DType dtype) { return dtype; });
inline constexpr std::array dtype_traits = dtype_table(declared_traits);

constexpr const DTypeTraits& traits_of(DType dtype) { return dtype_traits[dtype_index(dtype)]; }

/// For a dtype that a signature or an earlier check should have refused.
[[noreturn]] inline void throw_unexpected_dtype() { throw std::logic_error("symgrad has no code for this dtype here"); }

/// Calls `f(T{})` with the C++ type of `dtype`.
template <class F>
constexpr decltype(auto) with_element(DType dtype, F&& f) {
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
    case DType::boolean:
      return f(bool{});
    case DType::float16:
      return f(Float16{});
    case DType::bfloat16:
      return f(BFloat16{});
  }
  throw_unexpected_dtype();
}

/// As `with_element`, for a dtype that kernels compute in, which the 16-bit floats are not.
template <class F>
constexpr decltype(auto) with_arithmetic(DType dtype, F&& f) {
  return with_element(dtype, [&]<class T>(T element) -> decltype(f(float{})) {
    if constexpr (Number<T>) return f(element);
    throw_unexpected_dtype();
  });
}

/// As `with_element`, for a dtype that is known to be float32 or float64.
template <class F>
decltype(auto) with_float(DType dtype, F&& f) {
  switch (dtype) {
    case DType::float32:
      return f(float{});
    case DType::float64:
      return f(double{});
    case DType::int32:
    case DType::int64:
    case DType::uint8:
    case DType::boolean:
    case DType::float16:
    case DType::bfloat16:
      break;
  }
  throw_unexpected_dtype();
}

/// As `with_element`, for a dtype that is known to be int32 or int64.
template <class F>
decltype(auto) with_index(DType dtype, F&& f) {
  switch (dtype) {
    case DType::int32:
      return f(std::int32_t{});
    case DType::int64:
      return f(std::int64_t{});
    case DType::float32:
    case DType::float64:
    case DType::uint8:
    case DType::boolean:
    case DType::float16:
    case DType::bfloat16:
      break;
  }
  throw_unexpected_dtype();
}

/// One of two choices, for a dtype that is known to be float32 or float64.
template <class Choice>
const Choice& by_float(DType dtype, const Choice& for_float32, const Choice& for_float64) {
  return *with_float(dtype, [&]<class T>(T) {
    static_assert(std::same_as<T, float> || std::same_as<T, double>, "a new float needs a choice of its own");
    return std::same_as<T, float> ? &for_float32 : &for_float64;
  });
}

template <Element T>
constexpr DType find_dtype() {
  for (const DType dtype : all_dtypes) {
    if (with_element(dtype, []<class Held>(Held) { return std::same_as<Held, T>; })) return dtype;
  }
  throw_unexpected_dtype();
}

}  // namespace detail

/// The dtype whose elements are `T`.
template <Element T>
inline constexpr DType dtype_of = detail::find_dtype<T>();

/// True for the floats of any size, which are the dtypes that have gradients.
constexpr bool is_float(DType dtype) { return detail::traits_of(dtype).kind == detail::DTypeKind::floating; }

/// The bytes that one element takes.
constexpr std::int64_t size_of(DType dtype) { return detail::traits_of(dtype).size; }

/// "float32", "float64", "int32", "int64", "uint8", "bool", "float16" or "bfloat16".
constexpr std::string_view to_string(DType dtype) { return detail::traits_of(dtype).name; }

namespace detail {

// With `is_float`, these are the classes of dtypes that a signature can name.

/// True for the dtypes that indices and extents may have.
constexpr bool is_index(DType dtype) { return dtype == DType::int32 || dtype == DType::int64; }
constexpr bool is_number_dtype(DType dtype) { return traits_of(dtype).kind != DTypeKind::boolean; }
constexpr bool is_integer_dtype(DType dtype) { return is_number_dtype(dtype) && !is_float(dtype); }
constexpr bool is_signed_dtype(DType dtype) {
  return is_float(dtype) || traits_of(dtype).kind == DTypeKind::signed_integer;
}

constexpr bool is_short_float(DType dtype) { return is_float(dtype) && size_of(dtype) == 2; }
/// The dtype in which ops on `dtype` compute.
constexpr DType arithmetic_dtype(DType dtype) { return is_short_float(dtype) ? DType::float32 : dtype; }

struct FloatLimits {
  double epsilon;   // The step from 1 to the next value.
  double smallest;  // The smallest normal value above 0.
  double largest;
};

constexpr FloatLimits limits_of(DType dtype) {
  return with_element(dtype, []<class T>(T) -> FloatLimits {
    using Limits = std::numeric_limits<T>;
    if constexpr (std::floating_point<T>) return {Limits::epsilon(), Limits::min(), Limits::max()};
    if constexpr (std::same_as<T, Float16>) return {0x1p-10, 0x1p-14, 0x1.FFCp15};
    if constexpr (std::same_as<T, BFloat16>) return {0x1p-7, 0x1p-126, 0x1.FEp127};
    throw_unexpected_dtype();
  });
}

}  // namespace detail
}  // namespace symgrad
