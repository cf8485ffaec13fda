// Lets fmt print dtypes, shapes and tensors.
#pragma once

#include <fmt/format.h>

#include "tensor.hpp"

namespace symgrad::detail {

/// Formats whatever has a `to_string`, with the width and alignment options of a string.
template <class T>
struct TextFormatter : fmt::formatter<fmt::string_view> {
  template <class Context>
  auto format(const T& value, Context& context) const {
    const auto text = to_string(value);
    return fmt::formatter<fmt::string_view>::format({text.data(), text.size()}, context);
  }
};

}  // namespace symgrad::detail

template <>
struct fmt::formatter<symgrad::DType> : symgrad::detail::TextFormatter<symgrad::DType> {};
template <>
struct fmt::formatter<symgrad::Shape> : symgrad::detail::TextFormatter<symgrad::Shape> {};
template <>
struct fmt::formatter<symgrad::Tensor> : symgrad::detail::TextFormatter<symgrad::Tensor> {};
