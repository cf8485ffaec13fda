// NumPy's ways to make an array. They are templates, so a program's own function of the same name wins, as
// rearrange.hpp explains.
#pragma once

#include "../../autodiff/graph/graph.hpp"
#include "shape.hpp"

namespace symgrad {
namespace detail {

Output filled_with(int number, const Graph& graph, const ShapeInput& shape, DType dtype, Location location);
Output evenly_spaced(const Graph& graph, const Input& start, const Input& stop, const Input& count, DType for_numbers);

}  // namespace detail

///@{
/// Makes zeros or ones of that shape. The dtype is float32, unless `T` or `dtype` gives another.
template <Element T = float>
Output zeros(const Graph& graph, const ShapeInput& shape, DType dtype = dtype_of<T>,
             Location location = Location::here()) {
  return detail::filled_with(0, graph, shape, dtype, location);
}
template <Element T = float>
Output ones(const Graph& graph, const ShapeInput& shape, DType dtype = dtype_of<T>,
            Location location = Location::here()) {
  return detail::filled_with(1, graph, shape, dtype, location);
}
///@}

/// Makes `count` evenly spaced floats along a new axis 0, from `start` to exactly `stop`, which broadcast. If both are
/// C++ numbers, the result has the dtype of `T`.
template <Element T = float>
Output linspace(Input start, Input stop, Input count) {
  return detail::evenly_spaced(Inputs{start, stop, count}.graph(), start, stop, count, dtype_of<T>);
}
/// Makes `count` evenly spaced floats in `graph`, so all three operands may be C++ numbers.
template <Element T = float>
Output linspace(const Graph& graph, Input start, Input stop, Input count) {
  return detail::evenly_spaced(graph, start, stop, count, dtype_of<T>);
}

}  // namespace symgrad
