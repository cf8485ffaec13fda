#include "tensor.hpp"

#include <fmt/format.h>

#include "memory.hpp"

namespace symgrad {

Tensor::Tensor(DType dtype, const Shape& shape, std::shared_ptr<std::byte> data)
    : dtype_(dtype), shape_(shape), size_(detail::byte_size(dtype, shape) / size_of(dtype)), data_(std::move(data)) {}

Tensor Tensor::for_values(DType dtype, const Shape& shape, std::size_t count, Location location) {
  if (shape.elements() != static_cast<std::int64_t>(count)) {
    throw InvalidArgument(
        detail::located(location, fmt::format("{} values do not fill a tensor of shape {}", count, to_string(shape))));
  }
  return detail::allocate_tensor(dtype, shape);
}

std::size_t Tensor::offset_of(std::initializer_list<Dim> indices, Location location) const {
  const auto refuse = [&](const std::string& cause) {
    return InvalidArgument(
        detail::located(location, fmt::format("{} a tensor of {}", cause, detail::describe(dtype_, shape_))));
  };
  if (std::ssize(indices) != shape_.rank()) throw refuse(fmt::format("{} indices do not fit", indices.size()));
  std::int64_t offset = 0;
  for (int axis = 0; axis < shape_.rank(); ++axis) {
    const std::int64_t index = indices.begin()[axis].extent;
    const std::int64_t extent = shape_[axis];
    if (index < -extent || index >= extent) throw refuse(fmt::format("index {} is outside axis {} of", index, axis));
    offset = offset * extent + (index < 0 ? index + extent : index);
  }
  return static_cast<std::size_t>(offset);
}

Tensor Tensor::rows(std::int64_t first, std::int64_t last, Location location) const {
  if (shape_.rank() == 0 || first < 0 || first > last || last > shape_[0]) {
    throw InvalidArgument(detail::located(location, fmt::format("a tensor of {} has no rows from {} up to {}",
                                                                detail::describe(dtype_, shape_), first, last)));
  }
  detail::Dims dims = shape_.dims();
  dims[0] = last - first;
  Tensor part = detail::allocate_tensor(dtype_, Shape::of(dims));
  if (part.size() == 0) return part;
  const std::int64_t row_bytes = detail::byte_size(*this) / shape_[0];
  std::copy_n(data_.get() + first * row_bytes, detail::byte_size(part), part.data_.get());
  return part;
}

Tensor Tensor::owned() const { return data_.use_count() > 0 ? *this : detail::deep_copy(*this); }

void Tensor::throw_unreadable(DType wanted, Location location) const {
  const std::string problem = wanted == dtype_ ? "as one item" : fmt::format("as {}", to_string(wanted));
  throw InvalidArgument(detail::located(
      location, fmt::format("cannot read a tensor of {} {}", detail::describe(dtype_, shape_), problem)));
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

Tensor lowest_of(DType dtype) {
  return with_element(dtype, []<class T>(T) {
    if constexpr (std::integral<T>) return Tensor::scalar(std::numeric_limits<T>::lowest());
    return Tensor::scalar(static_cast<T>(-std::numeric_limits<float>::infinity()));
  });
}

double element_as_double(const Tensor& tensor, std::int64_t index) {
  return with_element(tensor.dtype(), [&]<class T>(T) { return static_cast<double>(elements_of<T>(tensor)[index]); });
}

}  // namespace detail
}  // namespace symgrad
