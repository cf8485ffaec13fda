#include "winograd.hpp"

#include <array>
#include <numbers>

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

  // The transforms of F(2, 3) along one axis: of the input, back to the output, and of the filter.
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

  // The 4x4 tiles interpolate at 0, ±1/√2 ("near"), ±√2 ("far") and infinity, which round less than the usual ±1 and
  // ±2.
  static constexpr T near = std::numbers::sqrt2_v<T> / 2;
  static constexpr T far = std::numbers::sqrt2_v<T>;

  static B plus_scaled(B a, T factor, B b) { return multiply_add(B(factor), b, a); }
  static Line<6> with_both_signs(B first, Line<2> near_parts, Line<2> far_parts, B last) {
    return {first,
            plus_scaled(near_parts[0], near, near_parts[1]),
            plus_scaled(near_parts[0], -near, near_parts[1]),
            plus_scaled(far_parts[0], far, far_parts[1]),
            plus_scaled(far_parts[0], -far, far_parts[1]),
            last};
  }
  static Line<6> from_6_pixels(Line<6> d) {
    return with_both_signs(
        plus_scaled(d[0] + d[4], -2.5, d[2]), {plus_scaled(d[4], -2, d[2]), plus_scaled(d[3], -2, d[1])},
        {plus_scaled(d[4], -0.5, d[2]), plus_scaled(d[3], -0.5, d[1])}, plus_scaled(d[1] + d[5], -2.5, d[3]));
  }
  static Line<6> from_4_results(Line<4> y) {
    return with_both_signs(y[0], {plus_scaled(y[0], 0.5, y[2]), plus_scaled(y[1], 0.5, y[3])},
                           {plus_scaled(y[0], 2, y[2]), plus_scaled(y[1], 2, y[3])}, y[3]);
  }
  // The Lagrange denominators are 1 at 0, -3/2 at the near points, and 6 at the far ones.
  static Line<3> from_6_planes_to_taps(Line<6> u) {
    const B near_sum = (u[1] + u[2]) * B(T(-2) / 3);
    const B far_sum = (u[3] + u[4]) * B(T(1) / 6);
    return {u[0] + (near_sum + far_sum), plus_scaled((u[1] - u[2]) * B(near * -2 / 3), far / 6, u[3] - u[4]),
            plus_scaled(plus_scaled(u[5], 0.5, near_sum), 2, far_sum)};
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

// Calls `visit(i)` for each vector of `count` elements. The last vector overlaps the one before it if `count` is no
// multiple of the lanes, which is harmless since no transform works in place. That saves a masked copy of each loop.
template <class T, class Visit>
SYMGRAD_INLINE void for_each_whole_vector(int64_t count, const Visit& visit) {
  static_assert(lanes<T> <= least_winograd_channels);
  for (int64_t i = 0; i < count; i += lanes<T>) visit(std::min(i, count - lanes<T>));
}

/// A square of pixels, some of which may lie outside the image.
struct PixelSquare {
  int64_t corner, row, column;  // Offsets, in elements.
  unsigned rows_inside, columns_inside;

  bool has(int y, int x) const { return (rows_inside >> y & columns_inside >> x & 1) != 0; }
  int64_t at(int y, int x) const { return corner + y * row + x * column; }
};

// Calls `visit(square, offset in a plane)` for each vector of each tile of `Tile` by `Tile` results. The square is the
// tile itself or, if `Side` is larger, the input pixels that it needs.
template <class T, int Tile, int Side, class Visit>
SYMGRAD_INLINE void for_each_square(const Window& w, const WinogradPart& part, const Visit& visit) {
  constexpr bool is_of_images = Side > Tile;
  const int64_t height = is_of_images ? w.down.extent : w.down.results;
  const int64_t width = is_of_images ? w.across.extent : w.across.results;
  const int64_t tiles_down = (w.down.results + Tile - 1) / Tile;
  const int64_t tiles_across = (w.across.results + Tile - 1) / Tile;
  const auto inside = [](int64_t start, int64_t extent) {
    unsigned bits = 0;
    for (int i = 0; i < Side; ++i) bits |= unsigned{start + i >= 0 && start + i < extent} << i;
    return bits;
  };
  for (int64_t tile = part.first_tile; tile < part.last_tile;) {
    const int64_t line = tile / tiles_across;
    const int64_t y = line % tiles_down * Tile - (is_of_images ? w.down.before : 0);
    const int64_t row = line / tiles_down * height + y;
    const unsigned rows_inside = inside(y, height);
    for (; tile < std::min(part.last_tile, (line + 1) * tiles_across); ++tile) {
      const int64_t x = (tile - line * tiles_across) * Tile - (is_of_images ? w.across.before : 0);
      const unsigned columns_inside = inside(x, width);
      for_each_whole_vector<T>(part.channels, [&](int64_t channel) {
        visit(PixelSquare{(row * width + x) * part.channels + channel, width * part.channels, part.channels,
                          rows_inside, columns_inside},
              (tile - part.first_tile) * part.channels + channel);
      });
    }
  }
}

template <class T, int Tile, int Side, auto Transform>
__attribute__((flatten)) void transform_squares(const Window& w, const WinogradPart& given, void* out, const void* in) {
  const WinogradPart part = given;
  for_each_square<T, Tile, Side>(w, part, [&](const PixelSquare& square, int64_t at) {
    WinogradMath<T>::template on_both_axes<Side, Tile + 2, Transform>(
        [&](int y, int x) {
          return square.has(y, x) ? load(static_cast<const T*>(in) + square.at(y, x)) : Batch<T>(0);
        },
        [&](int y, int x, Batch<T> value) {
          store(static_cast<T*>(out) + ((Tile + 2) * y + x) * part.plane + at, value);
        });
  });
}

template <class T>
__attribute__((flatten)) void untransform_squares(const Window& w, const WinogradPart& given, void* out,
                                                  const void* in) {
  const WinogradPart part = given;
  for_each_square<T, 2, 2>(w, part, [&](const PixelSquare& square, int64_t at) {
    WinogradMath<T>::template on_both_axes<4, 2, WinogradMath<T>::to_results>(
        [&](int y, int x) { return load(static_cast<const T*>(in) + (4 * y + x) * part.plane + at); },
        [&](int y, int x, Batch<T> value) {
          if (square.has(y, x)) store(static_cast<T*>(out) + square.at(y, x), value);
        });
  });
}

template <class T, int In, int Out, auto Transform>
__attribute__((flatten)) void transform_filter(void* out, const void* in, int64_t count, int64_t taps, int64_t planes) {
  const int64_t in_stride = In == 3 ? taps : planes;
  const int64_t out_stride = In == 3 ? planes : taps;
  for_each_whole_vector<T>(count, [&](int64_t i) {
    WinogradMath<T>::template on_both_axes<In, Out, Transform>(
        [&](int y, int x) { return load(static_cast<const T*>(in) + (In * y + x) * in_stride + i); },
        [&](int y, int x, Batch<T> value) { store(static_cast<T*>(out) + (Out * y + x) * out_stride + i, value); });
  });
}

template <class T, class M = WinogradMath<T>>
constexpr std::array<WinogradLoops, 2> winograd_loops = {
    WinogradLoops{transform_squares<T, 2, 4, M::from_pixels>, transform_squares<T, 2, 2, M::from_results>,
                  transform_filter<T, 4, 3, M::to_taps>, untransform_squares<T>,
                  transform_filter<T, 3, 4, M::from_taps>},
    WinogradLoops{transform_squares<T, 4, 6, M::from_6_pixels>, transform_squares<T, 4, 4, M::from_4_results>,
                  transform_filter<T, 6, 3, M::from_6_planes_to_taps>}};

}  // namespace

template <>
const WinogradKernels& kernel_table<WinogradKernels, simd::isa>() {
  static constexpr WinogradKernels table = {winograd_loops<float>, winograd_loops<double>};
  return table;
}

}  // namespace symgrad::detail
