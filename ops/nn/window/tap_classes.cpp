#include "tap_classes.hpp"

#include <numeric>
#include <utility>

namespace symgrad::detail {
namespace {

using std::int64_t;

// The range of indices into `numbers`, whose step is positive, of the members in [low, high).
std::pair<int64_t, int64_t> positions_within(const Progression& numbers, int64_t low, int64_t high) {
  const auto count_below = [&](int64_t limit) {
    if (limit <= numbers.first) return int64_t{0};
    const bool has_all = limit > numbers.first + (numbers.count - 1) * numbers.step;
    return has_all ? numbers.count : ceil_div(limit - numbers.first, numbers.step);
  };
  return {count_below(low), count_below(high)};
}

// Splits `whole`, some of whose taps may fall outside [0, extent), into runs of places that have the same taps inside.
void add_tap_classes(TapClass*& end, const TapClass& whole, int64_t extent) {
  std::pair<int64_t, int64_t> earlier = {-1, -1};
  for (int64_t i = 0; i < whole.places.count; ++i) {
    const int64_t source = whole.source + i * whole.place_step;
    auto inside = positions_within({source, whole.tap_step, whole.taps.count}, 0, extent);
    if (inside.first >= inside.second) inside = {0, 0};
    if (std::exchange(earlier, inside) != inside) {
      *end++ = {{whole.places.first + i * whole.places.step, whole.places.step, 0},
                {whole.taps.first + inside.first * whole.taps.step, whole.taps.step, inside.second - inside.first},
                source + inside.first * whole.tap_step,
                whole.place_step,
                whole.tap_step};
    }
    ++end[-1].places.count;
  }
}

std::span<const TapClass> tap_classes_along(PrepareContext& c, const WindowAxis& axis, bool is_transposed) {
  // A class ends where a tap enters or leaves the image.
  const int64_t phases = is_transposed ? std::min(axis.stride, axis.extent) : 0;
  const int64_t most = std::min(2 * axis.taps + phases + 1, is_transposed ? axis.extent : axis.results);
  TapClass* const classes = c.array<TapClass>(most).data();
  TapClass* end = classes;
  if (!is_transposed) {
    add_tap_classes(end, {{0, 1, axis.results}, {0, 1, axis.taps}, -axis.before, axis.stride, axis.dilation},
                    axis.extent);
  }
  // In a transposed convolution, places a stride apart are reached by the same taps. The last of those taps reads the
  // lowest result.
  const int64_t divisor = std::gcd(axis.stride, axis.dilation);
  const int64_t period = axis.stride / divisor;
  for (int64_t place = 0; place < phases; ++place) {
    int64_t tap = axis.taps - 1;
    while (tap >= 0 && (place + axis.before - tap * axis.dilation) % axis.stride != 0) --tap;
    add_tap_classes(end,
                    {{place, axis.stride, ceil_div(axis.extent - place, axis.stride)},
                     {tap, -period, tap < 0 ? 0 : tap / period + 1},
                     (place + axis.before - tap * axis.dilation) / axis.stride,
                     1,
                     axis.dilation / divisor},
                    axis.results);
  }
  return {classes, end};
}

}  // namespace

TapClasses::TapClasses(PrepareContext& c, const Window& w, bool is_transposed, Strides strides, int64_t most_pixels)
    : down_(tap_classes_along(c, w.down, is_transposed)),
      across_(tap_classes_along(c, w.across, is_transposed)),
      height_(is_transposed ? w.down.extent : w.down.results),
      width_(is_transposed ? w.across.extent : w.across.results),
      source_height_(is_transposed ? w.down.results : w.down.extent),
      source_width_(is_transposed ? w.across.results : w.across.extent),
      taps_across_(w.across.taps),
      strides_(strides),
      rows_(c.scratch(most_pixels * int64_t{sizeof(DirectRow)})),
      terms_(c.scratch(std::min(w.down.taps, source_height_) * std::min(w.across.taps, source_width_) *
                       int64_t{sizeof(DirectTerm)})) {}

std::span<DirectRow> TapClasses::list_rows(DirectRow* rows, const TapClass& y, const TapClass& x, int64_t first,
                                           int64_t last) const {
  const int64_t first_line = first / width_;
  const int64_t last_line = ceil_div(last, width_);
  const DirectRow step = {x.place_step * strides_.source, x.places.step * strides_.target};
  DirectRow* next = rows;
  for (int64_t image = first_line / height_; image * height_ < last_line; ++image) {
    const auto [top, bottom] = positions_within(y.places, first_line - image * height_, last_line - image * height_);
    for (int64_t i = top; i < bottom; ++i) {
      const int64_t start = (image * height_ + y.places.first + i * y.places.step) * width_;
      const int64_t source = (image * source_height_ + y.source + i * y.place_step) * source_width_ + x.source;
      const DirectRow origin = {source * strides_.source, (start + x.places.first) * strides_.target};
      const auto [left, right] = positions_within(x.places, first - start, last - start);
      for (int64_t j = left; j < right; ++j) *next++ = {origin.a + j * step.a, origin.out + j * step.out};
    }
  }
  return {rows, next};
}

void TapClasses::run(const Task& task, int64_t first, int64_t last, DirectLoop loop, DirectSum sum, int64_t depth,
                     void* out, const void* a, const void* b) const {
  auto* const terms = task.scratch<DirectTerm>(terms_);
  for (const TapClass& y : down_) {
    for (const TapClass& x : across_) {
      sum.rows = list_rows(task.scratch<DirectRow>(rows_), y, x, first, last);
      if (sum.rows.empty()) continue;
      DirectTerm* next = terms;
      for (int64_t i = 0; depth > 0 && i < y.taps.count; ++i) {
        for (int64_t j = 0; j < x.taps.count; ++j) {
          const int64_t tap = (y.taps.first + i * y.taps.step) * taps_across_ + x.taps.first + j * x.taps.step;
          *next++ = {(i * y.tap_step * source_width_ + j * x.tap_step) * strides_.source, tap * strides_.tap, depth};
        }
      }
      sum.terms = {terms, next};
      loop(sum, out, a, b);
    }
  }
}

}  // namespace symgrad::detail
