#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "dtype.hpp"
#include "error.hpp"
#include "shape.hpp"

namespace symgrad {

/// The elements of a tensor, row-major. Like a span, but it keeps them alive, so it is safe on a temporary.
template <Element T>
class Values {
 public:
  /// \private
  Values(std::shared_ptr<const T> data, std::size_t size) : data_(std::move(data)), size_(size) {}
  ///@{
  /// As for a span.
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }
  const T* data() const { return data_.get(); }
  std::size_t size() const { return data_ != nullptr ? size_ : 0; }
  const T& operator[](std::size_t i) const { return data()[i]; }
  ///@}

 private:
  std::shared_ptr<const T> data_;
  std::size_t size_;
};

namespace detail {
struct TensorAccess;
}

/// A concrete row-major value. It is cheap to copy, and a copy that the user holds never changes.
class Tensor {
 public:
  /// A float32 tensor of shape [0].
  Tensor() = default;

  ///@{
  /// A tensor that was moved from is empty: it has the shape [0].
  Tensor(const Tensor&) = default;
  Tensor(Tensor&& other) noexcept { *this = std::move(other); }
  Tensor& operator=(const Tensor&) = default;
  Tensor& operator=(Tensor&& other) noexcept {
    dtype_ = other.dtype_;
    shape_ = std::exchange(other.shape_, Shape::of({0}));
    size_ = std::exchange(other.size_, 0);
    data_ = std::exchange(other.data_, nullptr);
    return *this;
  }
  ///@}

  /// A tensor of rank 0.
  template <Element T>
  static Tensor scalar(T value) {
    return borrow(&value, {}).owned();
  }

  /// Copies `values`, whose count must match `shape`.
  template <Element T>
  static Tensor from(const std::vector<T>& values, const Shape& shape, Location location = Location::here()) {
    Tensor tensor = for_values(dtype_of<T>, shape, values.size(), location);
    std::copy(values.begin(), values.end(), reinterpret_cast<T*>(tensor.data_.get()));
    return tensor;
  }

  /// Copies `values`, as a tensor of rank 1.
  template <Element T>
  static Tensor from(const std::vector<T>& values) {
    return from(values, {values.size()}, {});
  }

  /// Uses `data` without a copy; the caller keeps it alive. Graphs and variables copy what they keep of it.
  template <Element T>
  static Tensor borrow(const T* data, const Shape& shape) {
    auto* bytes = reinterpret_cast<std::byte*>(const_cast<T*>(data));
    return {dtype_of<T>, shape, std::shared_ptr<std::byte>(std::shared_ptr<void>(), bytes)};
  }

  /// The type of its elements.
  DType dtype() const { return dtype_; }
  /// Its shape, in which every extent is known.
  Shape shape() const { return shape_; }
  /// The number of elements.
  std::int64_t size() const { return size_; }

  /// The only element. A wrong `T`, or another size than 1, is an error.
  template <Element T>
  T item(Location location = Location::here()) const {
    if (dtype_ != dtype_of<T> || size_ != 1) throw_unreadable(dtype_of<T>, location);
    return *reinterpret_cast<const T*>(data_.get());
  }

  /// All elements. A wrong `T` is an error.
  template <Element T>
  Values<T> values(Location location = Location::here()) const {
    if (dtype_ != dtype_of<T>) throw_unreadable(dtype_of<T>, location);
    return {{data_, reinterpret_cast<const T*>(data_.get())}, static_cast<std::size_t>(size_)};
  }

  /// The element with one index for each axis; a negative one counts from the end. A wrong `T` or index is an error.
  template <Element T>
  T at(std::initializer_list<Dim> indices, Location location = Location::here()) const {
    return values<T>(location)[offset_of(indices, location)];
  }

  /// A copy of all elements, row-major. A wrong `T` is an error.
  template <Element T>
  std::vector<T> to_vector(Location location = Location::here()) const {
    const Values<T> all = values<T>(location);
    return std::vector<T>(all.begin(), all.end());
  }

  /// A copy of the rows from `first` up to but not including `last`, along axis 0. They must exist.
  Tensor rows(std::int64_t first, std::int64_t last, Location = Location::here()) const;

  /// The elements in another dtype, converted as the op `cast` converts them.
  Tensor cast(DType dtype) const;

  /// A copy whose axis `i` is axis `permutation[i]` of this tensor. By default, the axes are reversed.
  Tensor transpose(const std::vector<int>& permutation = {}, Location = Location::here()) const;

  /// This tensor if it owns its elements, and a copy if they are borrowed.
  Tensor owned() const;

 private:
  friend struct detail::TensorAccess;
  Tensor(DType dtype, const Shape& shape, std::shared_ptr<std::byte> data);
  static Tensor for_values(DType dtype, const Shape& shape, std::size_t count, Location location);
  std::size_t offset_of(std::initializer_list<Dim> indices, Location location) const;
  [[noreturn]] void throw_unreadable(DType wanted, Location location) const;

  DType dtype_ = DType::float32;
  Shape shape_ = Shape::of({0});
  std::int64_t size_ = 0;
  std::shared_ptr<std::byte> data_;  // Has no owner if borrowed.
};

/// The elements in nested brackets, as "[[1, 2], [3, 4]]". Large tensors are cut short with "...".
/// fmt prints the same, and applies options, as in "{:.3f}", to each element.
std::string to_string(const Tensor& tensor);

/// Specialise this to make a container feedable and usable as a constant. The specialisation has one member,
/// `static Tensor convert(const T&)`, whose result may borrow from the container.
template <class T>
struct AsTensor;

/// A type for which `AsTensor` is specialised.
template <class T>
concept TensorLike = requires(const std::remove_cvref_t<T>& value) {
  { AsTensor<std::remove_cvref_t<T>>::convert(value) } -> std::same_as<Tensor>;
};

namespace detail {

/// The library's way into a tensor's bytes. Only a tensor that nobody else holds may be written.
struct TensorAccess {
  static Tensor adopt(DType dtype, const Shape& shape, std::shared_ptr<std::byte> data) {
    return {dtype, shape, std::move(data)};
  }
  static const std::shared_ptr<std::byte>& memory(const Tensor& tensor) { return tensor.data_; }
  static const Shape& shape(const Tensor& tensor) { return tensor.shape_; }
};

/// A tensor whose elements are yet to be written.
Tensor allocate_tensor(DType dtype, const Shape& shape);

inline std::byte* bytes_of(const Tensor& tensor) { return TensorAccess::memory(tensor).get(); }
inline std::int64_t byte_size(const Tensor& tensor) { return tensor.size() * size_of(tensor.dtype()); }

template <Element T>
T* elements_of(const Tensor& tensor) {
  return reinterpret_cast<T*>(bytes_of(tensor));
}

/// A copy that shares no memory with `tensor`.
Tensor deep_copy(const Tensor& tensor);

/// True if dtype, shape and every bit agree.
bool same_bits(const Tensor& a, const Tensor& b);

/// A scalar below which that dtype has no value: minus infinity, for a float.
Tensor lowest_of(DType dtype);

/// Element `index` in row-major order, converted to double.
double element_as_double(const Tensor& tensor, std::int64_t index);

}  // namespace detail
}  // namespace symgrad
