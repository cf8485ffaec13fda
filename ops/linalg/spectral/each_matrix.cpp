#include "each_matrix.hpp"

namespace symgrad::detail::spectral {
namespace {

// Calls `visit(element, place)` with each element of `a`, which has no gaps, and its place in the row-major operand.
template <class Visit>
void for_each_element(const Matrix& a, bool transposed, const Visit& visit) {
  constexpr int64_t tile_columns = 16;
  if (transposed) {
    for (int64_t i = 0; i < a.rows * a.columns; ++i) visit(a.data[i], i);
    return;
  }
  for (int64_t first = 0; first < a.columns; first += tile_columns) {
    const int64_t last = std::min(first + tile_columns, a.columns);
    for (int64_t i = 0; i < a.rows; ++i) {
      for (int64_t j = first; j < last; ++j) visit(a(i, j), i * a.columns + j);
    }
  }
}

}  // namespace

Extents with_last_axes(const Extents& matrices, const Extents& last) {
  Extents shape(matrices.begin(), matrices.end() - 2);
  for (const Extent extent : last) shape.push_back(extent);
  return shape;
}

void Work::load(int input, const Matrix& a, bool transposed) const {
  with_float(dtype, [&]<class T>(T) {
    const T* from = task.input<T>(input) + number * a.rows * a.columns;
    for_each_element(a, transposed, [&](double& element, int64_t place) { element = from[place]; });
  });
}

void Work::store(int output, DType output_dtype, const Matrix& a, bool transposed) const {
  with_float(output_dtype, [&]<class T>(T) {
    T* to = task.output<T>(output) + number * a.rows * a.columns;
    for_each_element(a, transposed, [&](double element, int64_t place) { to[place] = static_cast<T>(element); });
  });
}

}  // namespace symgrad::detail::spectral
