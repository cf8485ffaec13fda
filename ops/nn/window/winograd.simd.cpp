#include "winograd.hpp"

#include <array>

#include "../../../autodiff/cpu/simd.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;
using std::int64_t;

template <class T>
struct WinogradMath {
  using B = Batch<T>;
  template <int N>
  using Line = std::array<B, N>;

  static Line<4> from_pixels(Line<4> d) { return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}; }
  static Line<2> to_results(Line<4> m) { return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]}; }
  static Line<4> from_taps(Line<3> g) {
    return {g[0], (g[0] + g[2] + g[1]) * B(0.5), (g[0] + g[2] - g[1]) * B(0.5), g[2]};
  }
  // The transposes of the last two, for the filter's gradient.
  static Line<4> from_results(Line<2> y) { return {y[0], y[0] + y[1], y[0] - y[1], B(0) - y[1]}; }
  static Line<3> to_taps(Line<4> u) {
    return {u[0] + (u[1] + u[2]) * B(0.5), (u[1] - u[2]) * B(0.5), (u[1] + u[2]) * B(0.5) + u[3]};
  }

  // Applies `Transform` along both axes of a square, given as `read(y, x)`, and calls `write(y, x, result)`.
  template <int In, int Out, auto Transform, class Read, class Write>
  SYMGRAD_INLINE static void on_both_axes(const Read& read, const Write& write) {
    std::array<Line<In>, Out> half;
    SYMGRAD_UNROLL
    for (int x = 0; x < In; ++x) {
      Line<In> column;
      SYMGRAD_UNROLL
      for (int y = 0; y < In; ++y) column[y] = read(y, x);
      const Line<Out> made = Transform(column);
      SYMGRAD_UNROLL
      for (int y = 0; y < Out; ++y) half[y][x] = made[y];
    }
    SYMGRAD_UNROLL
    for (int y = 0; y < Out; ++y) {
      const Line<Out> made = Transform(half[y]);
      SYMGRAD_UNROLL
      for (int x = 0; x < Out; ++x) write(y, x, made[x]);
    }
  }
};

/// A square of pixels, some of which may lie outside the image.
struct PixelSquare {
  int64_t corner, row, column;  // Offsets, in elements.
  unsigned rows_inside, columns_inside;

  bool has(int y, int x) const { return (rows_inside >> y & columns_inside >> x & 1) != 0; }
  int64_t at(int y, int x) const { return corner + y * row + x * column; }
};

// Calls `visit(square, offset in a plane, lanes)` for each vector of each tile. A `Side` of 4 means the images, and
// one of 2 the results.
template <class T, int Side, class Visit>
SYMGRAD_INLINE void for_each_square(const Window& w, const WinogradPart& part, const Visit& visit) {
  const int64_t height = Side == 4 ? w.down.extent : w.down.results;
  const int64_t width = Side == 4 ? w.across.extent : w.across.results;
  const int64_t tiles_down = (w.down.results + 1) / 2;
  const int64_t tiles_across = (w.across.results + 1) / 2;
  const auto inside = [](int64_t start, int64_t extent) {
    unsigned bits = 0;
    for (int i = 0; i < Side; ++i) bits |= unsigned{start + i >= 0 && start + i < extent} << i;
    return bits;
  };
  for (int64_t tile = part.first_tile; tile < part.last_tile;) {
    const int64_t line = tile / tiles_across;
    const int64_t y = line % tiles_down * 2 - (Side == 4 ? w.down.before : 0);
    const int64_t row = line / tiles_down * height + y;
    const unsigned rows_inside = inside(y, height);
    for (; tile < std::min(part.last_tile, (line + 1) * tiles_across); ++tile) {
      const int64_t x = (tile - line * tiles_across) * 2 - (Side == 4 ? w.across.before : 0);
      const unsigned columns_inside = inside(x, width);
      for_each_vector<T>(part.channels, [&](int64_t channel, auto some) {
        visit(PixelSquare{(row * width + x) * part.channels + channel, width * part.channels, part.channels,
                          rows_inside, columns_inside},
              (tile - part.first_tile) * part.channels + channel, some);
      });
    }
  }
}

template <class T, int Side, auto Transform>
__attribute__((flatten)) void spread_squares(const Window& w, const WinogradPart& given, void* out, const void* in) {
  const WinogradPart part = given;
  for_each_square<T, Side>(w, part, [&](const PixelSquare& square, int64_t at, auto some) {
    WinogradMath<T>::template on_both_axes<Side, 4, Transform>(
        [&](int y, int x) {
          return square.has(y, x) ? some.load(static_cast<const T*>(in) + square.at(y, x)) : Batch<T>(0);
        },
        [&](int y, int x, Batch<T> value) { some.store(static_cast<T*>(out) + (4 * y + x) * part.plane + at, value); });
  });
}

template <class T>
__attribute__((flatten)) void collect_squares(const Window& w, const WinogradPart& given, void* out, const void* in) {
  const WinogradPart part = given;
  for_each_square<T, 2>(w, part, [&](const PixelSquare& square, int64_t at, auto some) {
    WinogradMath<T>::template on_both_axes<4, 2, WinogradMath<T>::to_results>(
        [&](int y, int x) { return some.load(static_cast<const T*>(in) + (4 * y + x) * part.plane + at); },
        [&](int y, int x, Batch<T> value) {
          if (square.has(y, x)) some.store(static_cast<T*>(out) + square.at(y, x), value);
        });
  });
}

template <class T, int In, int Out, auto Transform>
__attribute__((flatten)) void transform_filter(void* out, const void* in, int64_t count, int64_t taps, int64_t planes) {
  const int64_t in_stride = In == 3 ? taps : planes;
  const int64_t out_stride = In == 3 ? planes : taps;
  for_each_vector<T>(count, [&](int64_t i, auto some) {
    WinogradMath<T>::template on_both_axes<In, Out, Transform>(
        [&](int y, int x) { return some.load(static_cast<const T*>(in) + (In * y + x) * in_stride + i); },
        [&](int y, int x, Batch<T> value) {
          some.store(static_cast<T*>(out) + (Out * y + x) * out_stride + i, value);
        });
  });
}

template <class T, class M = WinogradMath<T>>
constexpr WinogradLoops winograd_loops = {spread_squares<T, 4, M::from_pixels>, spread_squares<T, 2, M::from_results>,
                                          collect_squares<T>, transform_filter<T, 3, 4, M::from_taps>,
                                          transform_filter<T, 4, 3, M::to_taps>};

}  // namespace

template <>
const WinogradKernels& kernel_table<WinogradKernels, simd::isa>() {
  static constexpr WinogradKernels table = {winograd_loops<float>, winograd_loops<double>};
  return table;
}

}  // namespace symgrad::detail
