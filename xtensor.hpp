// Lets xtensor's arrays and expressions be fed and used as constants, and tensors be read as xtensor arrays.
#pragma once

#if __has_include(<xtensor/containers/xarray.hpp>)
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/containers/xarray.hpp>
#include <xtensor/core/xnoalias.hpp>
#else
#include <xtensor/xadapt.hpp>
#include <xtensor/xarray.hpp>
#include <xtensor/xnoalias.hpp>
#endif

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "autodiff/tensor/tensor.hpp"
#include "ops/custom/custom_op.hpp"

namespace symgrad::detail {

/// The memory of a kernel's output. Assigning one of xtensor's own buffers to another would only repoint it.
template <class T>
struct OutputBuffer : xt::xbuffer_adaptor<T*, xt::no_ownership> {
  using Base = xt::xbuffer_adaptor<T*, xt::no_ownership>;
  using Base::operator=;

  explicit OutputBuffer(std::span<T> elements) : Base(elements.data(), elements.size()) {}
  OutputBuffer(const OutputBuffer&) = default;
  OutputBuffer& operator=(const OutputBuffer& other) {
    this->resize(other.size());  // It throws if the sizes differ.
    if (this->data() != other.data()) std::copy(other.begin(), other.end(), this->begin());
    return *this;
  }
};

}  // namespace symgrad::detail

/// \cond
template <class T>
struct xt::temporary_container<symgrad::detail::OutputBuffer<T>>
    : xt::temporary_container<typename symgrad::detail::OutputBuffer<T>::Base> {};
/// \endcond

namespace symgrad {
namespace detail {

/// True if the elements of an xtensor container lie in row-major order without gaps.
template <class Container>
bool is_packed_row_major(const Container& array) {
  std::ptrdiff_t step = 1;
  for (std::size_t axis = array.dimension(); axis-- > 0;) {
    const auto extent = static_cast<std::ptrdiff_t>(array.shape()[axis]);
    if (extent != 1 && static_cast<std::ptrdiff_t>(array.strides()[axis]) != step) return false;
    step *= extent;
  }
  return true;
}

inline std::vector<std::size_t> xtensor_shape(const Shape& shape) { return {shape.begin(), shape.end()}; }

}  // namespace detail

/// Row-major containers and adaptors are borrowed. Views, lazy expressions and other layouts are evaluated.
template <class Expression>
  requires xt::is_xexpression<Expression>::value && Element<std::remove_cv_t<typename Expression::value_type>>
struct AsTensor<Expression> {
  /// Converts `array` to a tensor, which borrows its memory if it can.
  static Tensor convert(const Expression& array) {
    using T = std::remove_cv_t<typename Expression::value_type>;
    const Shape shape(std::vector<std::int64_t>(array.shape().begin(), array.shape().end()));
    if constexpr (std::derived_from<Expression, xt::xcontainer<Expression>>) {
      if (detail::is_packed_row_major(array)) return Tensor::borrow<T>(array.data() + array.data_offset(), shape);
    }
    Tensor tensor = detail::allocate_tensor(dtype_of<T>, shape);
    if (tensor.size() == 0) return tensor;
    auto target = xt::adapt<xt::layout_type::row_major>(detail::elements_of<T>(tensor), tensor.size(),
                                                        xt::no_ownership(), detail::xtensor_shape(shape));
    xt::noalias(target) = array;
    return tensor;
  }
};

/// Returns a read-only xtensor array over the tensor's elements, which it keeps alive. A wrong `T` is an error.
template <Element T>
auto view(const Tensor& tensor, Location location = Location::here()) {
  const T* elements = tensor.values<T>(location).data();
  return xt::adapt_smart_ptr<xt::layout_type::row_major>(
      static_cast<const T*>(elements), detail::xtensor_shape(tensor.shape()), std::make_shared<Tensor>(tensor));
}

/// What the function of an `array_kernel` gets: the operands as xtensor arrays over the run's own memory.
template <class Float>
class KernelArrays {
 public:
  /// `float` or `double`.
  using value_type = Float;

  /// \private
  explicit KernelArrays(const KernelCall& call) : call_(call) {}

  /// Returns input `i` as a read-only array. Name `T` for an input of another dtype.
  template <Element T = Float>
  auto input(int i) const {
    const std::span<const T> elements = call_.input<T>(i);
    return xt::adapt<xt::layout_type::row_major>(elements.data(), elements.size(), xt::no_ownership(),
                                                 detail::xtensor_shape(call_.shape(i)));
  }
  /// Returns output `i` as an array of the shape that the shape rule gave. Assign an expression of that shape to it, or
  /// set each element. Assigning another output to it copies the elements too.
  template <Element T = Float>
  auto output(int i) const {
    using Array = xt::xarray_adaptor<detail::OutputBuffer<T>, xt::layout_type::row_major, std::vector<std::size_t>>;
    return Array(detail::OutputBuffer<T>(call_.output<T>(i)), detail::xtensor_shape(call_.output_shape(i)));
  }
  /// Returns the node's attr, or its default.
  template <class T>
  decltype(auto) attr(std::string_view name) const {
    return call_.attr<T>(name);
  }

 private:
  const KernelCall& call_;
};

/// Makes a `plain_kernel` from a function on xtensor arrays. `function` takes a `const auto&`, which is a
/// `KernelArrays<double>` if the first float among the inputs and output 0 is a float64, and otherwise a
/// `KernelArrays<float>`.
template <class Function>
auto array_kernel(Function function) {
  return plain_kernel([function](const KernelCall& call) {
    DType dtype = call.output_dtype(0);
    for (int i = call.inputs() - 1; i >= 0; --i) dtype = is_float(call.dtype(i)) ? call.dtype(i) : dtype;
    dtype == DType::float64 ? function(KernelArrays<double>(call)) : function(KernelArrays<float>(call));
  });
}

}  // namespace symgrad
