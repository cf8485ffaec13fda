// Lets fmt print dtypes, shapes and tensors.
#pragma once

// The smaller header is quicker to compile, but has `fmt::format` only before version 11.
#include <fmt/core.h>
#if FMT_VERSION >= 110000
#include <fmt/format.h>
#endif

#include "tensor.hpp"

namespace symgrad::detail {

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

}  // namespace symgrad::detail

template <>
struct fmt::formatter<symgrad::DType> : symgrad::detail::TextFormatter<symgrad::DType> {};
template <>
struct fmt::formatter<symgrad::Shape> : symgrad::detail::TextFormatter<symgrad::Shape> {};
template <>
struct fmt::formatter<symgrad::Tensor> : symgrad::detail::TextFormatter<symgrad::Tensor> {};
