#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "dtype.hpp"

namespace symgrad::detail {

/// A C++ number that has no dtype yet.
class Literal {
 public:
  Literal() = default;
  template <Number T>
  explicit Literal(T number) : real_(static_cast<double>(number)) {
    if constexpr (std::same_as<T, bool>) kind_ = DType::boolean;
    if constexpr (std::floating_point<T>) kind_ = DType::float32;
    if constexpr (std::integral<T>) {
      integer_ = static_cast<std::int64_t>(number);
      if (std::is_unsigned_v<T> && integer_ < 0) kind_ = DType::float32;
    }
  }

  /// The dtype that it takes where nothing calls for another: bool, float32, int32 or, if it needs that, int64.
  DType natural_dtype() const;
  /// False if the value would be lost: a fraction or too large a number as an integer, or a number as a bool.
  bool fits(DType dtype) const;
  /// Writes one element of `dtype`, which it must fit.
  void store(DType dtype, void* element) const;
  std::string text() const;

 private:
  std::int64_t as_integer() const { return is_float(kind_) ? static_cast<std::int64_t>(real_) : integer_; }
  DType kind_ = DType::int64;
  double real_ = 0;
  std::int64_t integer_ = 0;
};

}  // namespace symgrad::detail
