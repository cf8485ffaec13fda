// Ways to visit the positions of a window, for the inner loops.
#pragma once

#include <algorithm>

#include "../../../autodiff/cpu/simd.hpp"
#include "../../../autodiff/tensor/memory.hpp"
#include "window.hpp"

namespace symgrad::detail::simd {

using std::int64_t;

/// The taps along one axis that fall on the image.
struct TapRange {
  int64_t origin, first, last;

  SYMGRAD_INLINE TapRange(const WindowAxis& axis, int64_t result)
      : origin(result * axis.stride - axis.before), first(0), last(axis.taps) {
    if (origin + (last - 1) * axis.dilation >= axis.extent) {
      last = std::max<int64_t>(taps_within(axis, axis.extent - origin), 0);
    }
    if (origin < 0) first = std::min(taps_within(axis, -origin), last);
  }

  SYMGRAD_INLINE static int64_t taps_within(const WindowAxis& axis, int64_t distance) {
    return axis.dilation > 1 ? ceil_div(distance, axis.dilation) : distance;  // A division takes dozens of cycles.
  }
};

/// One position of the window.
struct Pixel {
  const Window& window;
  int64_t index;
  int64_t top_row;  // The first row of its image, counted through the batch.
  TapRange down, across;

  int64_t taps() const { return (down.last - down.first) * (across.last - across.first); }

  /// Calls `visit(tap, offset in the images, row of the images)` in row-major order.
  template <class Visit>
  SYMGRAD_INLINE void for_each_tap(const Visit& visit) const {
    const int64_t step = window.across.dilation * window.channels;
    for (int64_t y = down.first; y < down.last; ++y) {
      const int64_t row = top_row + down.origin + y * window.down.dilation;
      int64_t offset = (row * window.across.extent + across.origin) * window.channels + across.first * step;
      SYMGRAD_ROLLED
      for (int64_t x = across.first; x < across.last; ++x, offset += step) {
        visit(y * window.across.taps + x, offset, row);
      }
    }
  }

  /// As `for_each_tap`, for runs of taps that are contiguous in the images: calls `visit(first tap, offset, row,
  /// taps)`.
  template <class Visit>
  SYMGRAD_INLINE void for_each_span(const Visit& visit) const {
    if (window.across.dilation > 1)
      return for_each_tap([&](int64_t tap, int64_t offset, int64_t row) { visit(tap, offset, row, 1); });
    for (int64_t y = down.first; y < down.last && across.first < across.last; ++y) {
      const int64_t row = top_row + down.origin + y * window.down.dilation;
      const int64_t offset = (row * window.across.extent + across.origin + across.first) * window.channels;
      visit(y * window.across.taps + across.first, offset, row, across.last - across.first);
    }
  }
};

/// Neighbouring positions of the window, all of whose taps fall on the image.
struct PixelRun {
  int64_t first, last;
  int64_t row, offset;  // Where the first position's first tap is in the images.
  int64_t step;         // From one position to the next.
};

/// Calls `visit(pixel)` for each position of the part in order. If `takes_runs`, those away from the borders go to
/// `visit_run` instead, a run at a time.
template <class Visit, class VisitRun>
SYMGRAD_INLINE void for_each_run(const Window& w, const WindowPart& part, bool takes_runs, const Visit& visit,
                                 const VisitRun& visit_run) {
  const WindowAxis x = w.across;
  const int64_t first_inside = ceil_div(x.before, x.stride);
  const int64_t end_inside =
      std::min(ceil_div(std::max<int64_t>(x.extent + x.before - (x.taps - 1) * x.dilation, 0), x.stride), x.results);
  int64_t visited = part.first_pixel;
  for (int64_t line = visited / std::max<int64_t>(x.results, 1); visited < part.last_pixel; ++line) {
    const TapRange down(w.down, line % w.down.results);
    const int64_t end = std::min(part.last_pixel, (line + 1) * x.results);
    const int64_t first = std::max(visited, line * x.results + first_inside);
    const int64_t last = std::min(end, line * x.results + end_inside);
    const bool has_run = takes_runs && first < last && down.last - down.first == w.down.taps;
    const int64_t top_row = line / w.down.results * w.down.extent;
    for (; visited < end; ++visited) {
      const int64_t result = visited - line * x.results;
      if (has_run && visited == first) {
        const int64_t row = top_row + down.origin;
        visit_run(PixelRun{first, last, row, (row * x.extent + result * x.stride - x.before) * w.channels,
                           x.stride * w.channels});
        visited = last - 1;
      } else {
        visit(Pixel{w, visited, top_row, down, {x, result}});
      }
    }
  }
}

template <class Visit>
SYMGRAD_INLINE void for_each_pixel(const Window& given, const WindowPart& part, const Visit& visit) {
  const Window w = given;
  for_each_run(w, part, false, visit, [](const PixelRun&) {});
}

/// A 2x2 window inside the image, with the interface of `Pixel`.
struct SmallPixel {
  int64_t row, offset, down, across;

  template <class Visit>
  SYMGRAD_INLINE void for_each_tap(const Visit& visit) const {
    SYMGRAD_UNROLL
    for (int tap = 0; tap < 4; ++tap) visit(tap, offset + tap / 2 * down + tap % 2 * across, row + tap / 2);
  }
};

/// As `for_each_result`, with unrolled loops over the commonest window of a pool.
template <class T, class Visit>
SYMGRAD_INLINE void for_each_pooled(const Window& given, const WindowPart& part, const Visit& visit) {
  const Window w = given;
  const auto visit_channels = [&](const auto& pixel, int64_t index) {
    for_each_vector<T>(w.channels, [&](int64_t c, auto some) { visit(pixel, index * w.channels + c, c, some); });
  };
  const auto visit_run = [&](const PixelRun& run) {
    SmallPixel pixel = {run.row, run.offset, w.across.extent * w.channels, w.channels};
    for (int64_t index = run.first; index < run.last; ++index, pixel.offset += run.step) visit_channels(pixel, index);
  };
  for_each_run(
      w, part, w.down.taps == 2 && w.across.taps == 2, [&](const Pixel& p) { visit_channels(p, p.index); }, visit_run);
}

/// Calls `visit(pixel, offset in the results, channel, lanes)` for each vector of channels.
template <class T, class Visit>
SYMGRAD_INLINE void for_each_result(const Window& w, const WindowPart& part, const Visit& visit) {
  for_each_pixel(w, part, [&](const Pixel& pixel) __attribute__((always_inline)) {
    for_each_vector<T>(pixel.window.channels, [&](int64_t channel, auto some) __attribute__((always_inline)) {
      visit(pixel, pixel.index * pixel.window.channels + channel, channel, some);
    });
  });
}

}  // namespace symgrad::detail::simd
