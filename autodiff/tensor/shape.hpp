#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "dtype.hpp"
#include "inline_vector.hpp"

namespace symgrad {

/// An extent that is not known until the run.
inline constexpr std::int64_t any = -1;

/// The most axes that a user's value may have.
inline constexpr int max_rank = 8;

namespace detail {
/// Loop stacks add axes to users' values.
inline constexpr int max_internal_rank = 12;

/// One integer per axis: extents, strides or a position.
using Dims = InlineVector<std::int64_t, max_internal_rank>;
}  // namespace detail

/// An extent of any integer type, so that `{v.size(), 3}` is no narrowing error.
struct Dim {
  /// A number, or `any`.
  template <std::integral T>
  Dim(T value) : extent(static_cast<std::int64_t>(value)) {}
  /// \private
  std::int64_t extent;
};

/// The extents of a value, outermost first. In a graph, an extent may be `any`.
class Shape {
 public:
  /// The shape of a scalar.
  Shape() = default;
  ///@{
  /// Throws for a negative extent other than `any`, or for more than `max_rank` of them.
  Shape(std::initializer_list<Dim> dims);
  Shape(const std::vector<std::int64_t>& dims);
  ///@}
  /// \private
  /// Takes extents that the library worked out, without the users' limit on rank.
  static Shape of(const detail::Dims& dims) {
    Shape shape;
    shape.dims_ = dims;
    return shape;
  }

  /// The number of axes.
  int rank() const { return dims_.size(); }
  /// The extent of an axis. A negative axis counts from the end, and one out of range is an error.
  std::int64_t operator[](int axis) const {
    if (axis < -rank() || axis >= rank()) throw_no_axis(axis);
    return dims_[axis < 0 ? axis + rank() : axis];
  }
  ///@{
  /// The extents, as a range.
  const std::int64_t* begin() const { return dims_.begin(); }
  const std::int64_t* end() const { return dims_.end(); }
  ///@}
  /// \private
  const detail::Dims& dims() const { return dims_; }

  /// True if no extent is `any`.
  bool is_known() const;
  /// The product of the extents, or `any` if one is unknown. Throws ResourceExhausted if it overflows.
  std::int64_t elements() const;

  /// Here `any` equals only `any`.
  bool operator==(const Shape&) const = default;

 private:
  [[noreturn]] void throw_no_axis(int axis) const;
  detail::Dims dims_;
};

/// "[?, 64]".
std::string to_string(const Shape& shape);

namespace detail {

/// The product of extents `first` up to `last`, which must be known.
inline std::int64_t product(const Shape& shape, int first, int last) {
  std::int64_t result = 1;
  for (int axis = first; axis < last; ++axis) result *= shape.dims()[axis];
  return result;
}

/// The steps, in elements, along each axis of a row-major array.
Dims row_major_strides(const Shape& shape);

/// The size of a tensor in bytes. Throws if an extent is unknown or the size overflows.
std::int64_t byte_size(DType dtype, const Shape& shape);

/// "float32[?, 64]".
std::string describe(DType dtype, const Shape& shape);

}  // namespace detail
}  // namespace symgrad
