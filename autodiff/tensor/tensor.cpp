#include "tensor.hpp"

#include <fmt/format.h>

#include "memory.hpp"

namespace symgrad {
namespace {

constexpr std::int64_t most_printed_in_full = 200;
constexpr std::int64_t printed_at_each_end = 3;

void print_axis(const Tensor& tensor, int axis, std::int64_t first, std::string& text) {
  const Shape shape = tensor.shape();
  if (axis == shape.rank()) {
    detail::with_element(tensor.dtype(),
                         [&]<class T>(T) { text += fmt::to_string(detail::elements_of<T>(tensor)[first]); });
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
    print_axis(tensor, axis + 1, first + i * detail::product(shape, axis + 1, shape.rank()), text);
  }
  text += ']';
}

}  // namespace

Tensor::Tensor(DType dtype, const Shape& shape, std::shared_ptr<std::byte> data)
    : dtype_(dtype), shape_(shape), size_(detail::byte_size(dtype, shape) / size_of(dtype)), data_(std::move(data)) {}

Tensor Tensor::for_values(DType dtype, const Shape& shape, std::size_t count, Location location) {
  if (shape.elements() != static_cast<std::int64_t>(count)) {
    throw InvalidArgument(
        detail::located(location, fmt::format("{} values do not fill a tensor of shape {}", count, to_string(shape))));
  }
  return detail::allocate_tensor(dtype, shape);
}

Tensor Tensor::owned() const { return data_.use_count() > 0 ? *this : detail::deep_copy(*this); }

void Tensor::throw_unreadable(DType wanted, Location location) const {
  const std::string problem = wanted == dtype_ ? "as one item" : fmt::format("as {}", to_string(wanted));
  throw InvalidArgument(detail::located(
      location, fmt::format("cannot read a tensor of {} {}", detail::describe(dtype_, shape_), problem)));
}

std::string to_string(const Tensor& tensor) {
  std::string text;
  print_axis(tensor, 0, 0, text);
  return text;
}

namespace detail {

Tensor allocate_tensor(DType dtype, const Shape& shape) {
  return TensorAccess::adopt(dtype, shape, allocate(byte_size(dtype, shape)));
}

Tensor deep_copy(const Tensor& tensor) {
  Tensor copy = allocate_tensor(tensor.dtype(), tensor.shape());
  std::copy_n(bytes_of(tensor), byte_size(tensor), bytes_of(copy));
  return copy;
}

bool same_bits(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  return bytes_of(a) == bytes_of(b) || std::equal(bytes_of(a), bytes_of(a) + byte_size(a), bytes_of(b));
}

double element_as_double(const Tensor& tensor, std::int64_t index) {
  return with_element(tensor.dtype(), [&]<class T>(T) { return static_cast<double>(elements_of<T>(tensor)[index]); });
}

}  // namespace detail
}  // namespace symgrad
