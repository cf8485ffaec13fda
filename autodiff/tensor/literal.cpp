#include "literal.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

namespace symgrad::detail {

DType Literal::natural_dtype() const { return kind_ == DType::int64 && fits(DType::int32) ? DType::int32 : kind_; }

bool Literal::fits(DType dtype) const {
  if (kind_ == DType::boolean || dtype == DType::boolean) return kind_ == dtype;
  if (is_float(dtype)) return true;
  if (is_float(kind_) && (real_ != std::floor(real_) || std::abs(real_) >= 0x1p63)) return false;
  return with_element(dtype, [&]<class T>(T) {
    if constexpr (std::integral<T> && !std::same_as<T, bool>) return std::in_range<T>(as_integer());
    return false;
  });
}

void Literal::store(DType dtype, void* element) const {
  with_element(dtype, [&]<class T>(T) {
    *static_cast<T*>(element) = is_float(dtype) ? static_cast<T>(real_) : static_cast<T>(as_integer());
  });
}

std::string Literal::text() const {
  if (kind_ == DType::boolean) return integer_ != 0 ? "true" : "false";
  return is_float(kind_) ? fmt::format("{}", real_) : std::to_string(integer_);
}

}  // namespace symgrad::detail
