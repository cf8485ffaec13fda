// Lets fmt and streams print dtypes, shapes and tensors.
#pragma once

// The smaller header is quicker to compile, but has `fmt::format` only before version 11.
#include <fmt/core.h>
#if FMT_VERSION >= 110000
#include <fmt/format.h>
#endif

#include <iosfwd>

#include "tensor.hpp"

namespace symgrad {

///@{
/// Writes what `to_string` gives.
std::ostream& operator<<(std::ostream& stream, DType dtype);
std::ostream& operator<<(std::ostream& stream, const Shape& shape);
std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);
///@}

namespace detail {

/// As `to_string`, with fmt's options, such as ".3f", for each element.
std::string format_elements(const Tensor& tensor, std::string_view options);

/// `formatter.format(text, context)`, compiled once instead of in each user's file.
fmt::appender format_text(const fmt::formatter<fmt::string_view>& formatter, std::string_view text,
                          fmt::format_context& context);

/// Formats whatever has a `to_string`, with the width and alignment options of a string.
template <class T>
struct TextFormatter : fmt::formatter<fmt::string_view> {
  auto format(const T& value, fmt::format_context& context) const {
    return format_text(*this, to_string(value), context);
  }
};

}  // namespace detail
}  // namespace symgrad

/// \cond
template <>
struct fmt::formatter<symgrad::DType> : symgrad::detail::TextFormatter<symgrad::DType> {};
template <>
struct fmt::formatter<symgrad::Shape> : symgrad::detail::TextFormatter<symgrad::Shape> {};
template <int FractionBits>
struct fmt::formatter<symgrad::ShortFloat<FractionBits>> : fmt::formatter<float> {};
template <>
struct fmt::formatter<symgrad::Tensor> {
  constexpr auto parse(fmt::format_parse_context& context) {
    const auto* end = context.begin();
    while (end != context.end() && *end != '}') ++end;
    options_ = {context.begin(), end};
    return end;
  }

  template <class Context>
  auto format(const symgrad::Tensor& tensor, Context& context) const {
    const std::string text = symgrad::detail::format_elements(tensor, options_);
    return std::copy(text.begin(), text.end(), context.out());
  }

 private:
  std::string_view options_;
};
/// \endcond
