#include "shape.hpp"

#include <fmt/format.h>

#include "error.hpp"

namespace symgrad {
namespace {

// Far above any memory, and low enough that sums of sizes and offsets cannot overflow.
constexpr std::int64_t max_elements = std::int64_t{1} << 56;

template <class List>
detail::Dims checked_dims(const List& list) {
  if (list.size() > max_rank) {
    throw ResourceExhausted(fmt::format("a shape has rank {}, but the limit on rank is {}", list.size(), max_rank));
  }
  detail::Dims dims;
  for (const Dim dim : list) {
    if (dim.extent < any) throw InvalidArgument(fmt::format("a shape has the negative extent {}", dim.extent));
    dims.push_back(dim.extent);
  }
  return dims;
}

}  // namespace

Shape::Shape(std::initializer_list<Dim> dims) : dims_(checked_dims(dims)) {}

Shape::Shape(const std::vector<std::int64_t>& dims) : dims_(checked_dims(dims)) {}

bool Shape::is_known() const { return std::find(begin(), end(), any) == end(); }

std::int64_t Shape::elements() const {
  // Zeros are left out of the check, so that the strides of an empty tensor cannot overflow either.
  std::int64_t nonzero = 1;
  bool empty = false;
  for (const std::int64_t extent : dims_) {
    if (extent == any) return any;
    empty = empty || extent == 0;
    if (extent != 0 && (__builtin_mul_overflow(nonzero, extent, &nonzero) || nonzero > max_elements)) {
      throw ResourceExhausted(
          fmt::format("the size of a tensor of shape {} overflows the limit of 2^56 elements", to_string(*this)));
    }
  }
  return empty ? 0 : nonzero;
}

void Shape::throw_no_axis(int axis) const {
  throw InvalidArgument(fmt::format("the shape {} has no axis {}", to_string(*this), axis));
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const std::int64_t extent : shape) {
    if (text.size() > 1) text += ", ";
    text += extent == any ? "?" : std::to_string(extent);
  }
  return text + "]";
}

namespace detail {

void throw_too_many_axes(int limit) {
  throw ResourceExhausted(
      fmt::format("a value has over {} axes; the limit on rank is {}, plus the axes of loops", limit, max_rank));
}

Dims row_major_strides(const Shape& shape) {
  Dims strides = shape.dims();
  std::int64_t step = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = step;
    step *= shape.dims()[axis];
  }
  return strides;
}

std::int64_t byte_size(DType dtype, const Shape& shape) {
  const std::int64_t elements = shape.elements();
  if (elements == any) throw InvalidArgument(fmt::format("a tensor needs known extents, not {}", to_string(shape)));
  return elements * size_of(dtype);
}

std::string describe(DType dtype, const Shape& shape) { return std::string(to_string(dtype)) + to_string(shape); }

}  // namespace detail
}  // namespace symgrad
