#include "each_matrix.hpp"

namespace symgrad::detail::spectral {
namespace {

// Calls `visit(element, place)` with each element of `a`, which is contiguous, and its offset in the row-major operand.
template <class Visit>
void for_each_element(const Matrix& a, bool transposed, const Team& team, const Visit& visit) {
  constexpr int64_t tile_columns = 16;
  team.share_columns(a.rows, a.columns, [&](int64_t first, int64_t count, const Team&) {
    const int64_t end = first + count;
    if (transposed) {
      for (int64_t i = first * a.rows; i < end * a.rows; ++i) visit(a.data[i], i);
      return;
    }
    for (; first < end; first += tile_columns) {
      const int64_t last = std::min(first + tile_columns, end);
      for (int64_t i = 0; i < a.rows; ++i) {
        for (int64_t j = first; j < last; ++j) visit(a(i, j), i * a.columns + j);
      }
    }
  });
}

}  // namespace

void Work::load(int input, const Matrix& a, bool transposed) const {
  with_float(dtype, [&]<class T>(T) {
    const T* from = task.input<T>(input) + number * a.rows * a.columns;
    for_each_element(a, transposed, team, [&](double& element, int64_t place) { element = from[place]; });
  });
}

void Work::store(int output, DType output_dtype, const Matrix& a, bool transposed) const {
  with_float(output_dtype, [&]<class T>(T) {
    T* to = task.output<T>(output) + number * a.rows * a.columns;
    for_each_element(a, transposed, team, [&](double element, int64_t place) { to[place] = static_cast<T>(element); });
  });
}

}  // namespace symgrad::detail::spectral
