#include "format.hpp"

#include <fmt/format.h>

#include <ostream>

namespace symgrad {
namespace {

constexpr std::int64_t most_printed_in_full = 200;
constexpr std::int64_t printed_at_each_end = 3;

void print_axis(const Tensor& tensor, int axis, std::int64_t first, const std::string& pattern, std::string& text) {
  const Shape shape = tensor.shape();
  if (axis == shape.rank()) {
    detail::with_element(tensor.dtype(), [&]<class T>(T) {
      text += fmt::format(fmt::runtime(pattern), detail::elements_of<T>(tensor)[first]);
    });
    return;
  }
  const std::int64_t extent = shape[axis];
  const bool is_long = tensor.size() > most_printed_in_full || extent > most_printed_in_full;
  text += '[';
  for (std::int64_t i = 0; i < extent; ++i) {
    if (i > 0) text += ", ";
    if (is_long && i == printed_at_each_end && extent > 2 * printed_at_each_end) {
      text += "..., ";
      i = extent - printed_at_each_end;
    }
    print_axis(tensor, axis + 1, first + i * detail::product(shape, axis + 1, shape.rank()), pattern, text);
  }
  text += ']';
}

}  // namespace

std::string detail::format_elements(const Tensor& tensor, std::string_view options) {
  if (tensor.size() == 0) return "[]";  // Its other axes may be too long to walk.
  std::string text;
  print_axis(tensor, 0, 0, fmt::format("{{:{}}}", options), text);
  return text;
}

fmt::appender detail::format_text(const fmt::formatter<fmt::string_view>& formatter, std::string_view text,
                                  fmt::format_context& context) {
  return formatter.format({text.data(), text.size()}, context);
}

std::string to_string(const Tensor& tensor) { return detail::format_elements(tensor, ""); }

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << to_string(dtype); }
std::ostream& operator<<(std::ostream& stream, const Shape& shape) { return stream << to_string(shape); }
std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) { return stream << to_string(tensor); }

}  // namespace symgrad
