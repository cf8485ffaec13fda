#include "direct_kernels.hpp"

#include <cstring>

#include "../../../autodiff/cpu/dispatch.hpp"
#include "filter_slabs.hpp"
#include "filter_sums.hpp"
#include "tap_classes.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

const DirectLoops& direct_loops_for(const PrepareContext& c) {
  return kernels<DirectKernels>().for_dtype(c.output_dtype(0));
}

int64_t written_pixels(const Window& w, bool is_transposed) {
  return is_transposed ? w.image_rows() * w.across.extent : w.pixels();
}

// Rough nanoseconds for one slab on all pixels: its multiply-adds, at 300 bytes a nanosecond. Packing the slab counts
// as 16 more pixels, and storing a result as 4 more terms.
double slab_cost(const Window& w, const FilterSlabs& slabs) {
  const int64_t depth = std::min(slabs.layer_depth, slabs.group_depth);
  return 50 + static_cast<double>(w.pixels() + 16) * static_cast<double>((depth * w.taps() + 4) * slabs.width) *
                  static_cast<double>(slabs.size) / 300;
}

// The range of results along an axis for which this tap falls inside the image.
std::pair<int64_t, int64_t> results_with_tap(const WindowAxis& axis, int64_t tap) {
  const int64_t shift = axis.before - tap * axis.dilation;
  const auto count_below = [&](int64_t limit) {
    return std::min(ceil_div(std::max<int64_t>(limit + shift, 0), axis.stride), axis.results);
  };
  return {count_below(0), count_below(axis.extent)};
}

// Lists the runs of consecutive results, from `first` up to `last`, for which this tap falls inside the image. Offsets
// into b count from result `first`.
std::span<DirectTerm> list_runs(DirectTerm* runs, const Window& w, int64_t tap, int64_t first, int64_t last,
                                int64_t b_step) {
  const WindowAxis& y = w.down;
  const WindowAxis& x = w.across;
  const auto [top, bottom] = results_with_tap(y, tap / x.taps);
  const auto [left, right] = results_with_tap(x, tap % x.taps);
  const int64_t corner = (tap / x.taps * y.dilation - y.before) * x.extent + tap % x.taps * x.dilation - x.before;
  DirectTerm* next = runs;
  int64_t image = first / x.results / y.results;
  int64_t row = first / x.results % y.results;
  for (int64_t start = first / x.results * x.results; start < last; start += x.results) {
    const int64_t from = std::max(left, first - start);
    const int64_t count = std::min(right, last - start) - from;
    if (row >= top && row < bottom && count > 0) {
      const int64_t source = corner + (image * y.extent + row * y.stride) * x.extent + from * x.stride;
      *next++ = {source * w.channels, (start + from - first) * b_step, count};
    }
    if (++row < y.results) continue;
    row = 0;
    ++image;
  }
  return {runs, next};
}

// Rough nanoseconds for one pixel: a fixed part, and for each tap its start and the bytes of its channels.
double depthwise_cost(const PrepareContext& c, const Window& w) {
  return 1 +
         static_cast<double>(w.taps()) * (0.2 + 0.006 * static_cast<double>(w.channels * size_of(c.output_dtype(0))));
}

// How many pixels one pass over the tap classes takes: few enough to stay in the cache, but enough to fill the strips.
int64_t depthwise_range(const Window& w) { return std::clamp<int64_t>((32 << 10) / w.channels, 96, 256); }

}  // namespace

void prepare_direct(PrepareContext& c, const Window& w, const FilterGroups& filter, bool is_transposed) {
  if (c.output_shape(0).elements() == 0) return;
  const FilterSlabs slabs(c.output_dtype(0), w.taps(), filter, is_transposed);
  // Each range of pixels packs the slabs again, so ranges are short only if there would be few tasks.
  const int64_t pixels = written_pixels(w, is_transposed);
  const int64_t spread = is_transposed ? std::min<int64_t>(w.down.stride * w.across.stride, 4) : 1;
  const int64_t wanted = std::min(ceil_div(int64_t{4}, slabs.panels), pixels / (96 * spread));
  const int64_t ranges = std::max(ceil_div(pixels, 512 * spread), wanted);
  const TapClasses classes(c, w, is_transposed,
                           {filter.groups * slabs.group_depth, filter.groups * slabs.group_columns, slabs.width},
                           ceil_div(pixels, ranges));
  const int64_t buffer = c.scratch(slabs.bytes());
  const DirectLoop multiply = direct_loops_for(c).multiply;
  c.count_flops(2 * static_cast<double>(w.pixels() * w.taps()) * static_cast<double>(w.channels * filter.results));
  const double cost = slab_cost(w, slabs) * static_cast<double>(slabs.layers) / static_cast<double>(ranges);
  c.for_ranges(ranges * slabs.panels, cost, [=](const Task& task, int64_t first, int64_t last) {
    for (int64_t item = first; item < last; ++item) {
      const int64_t range = item / slabs.panels;
      for (int64_t layer = 0; layer < slabs.layers; ++layer) {
        const FilterSlabs::Slab slab = slabs.slab(item % slabs.panels, layer);
        slabs.read(slab, task.scratch(buffer), task.input(1));
        const bool is_last = layer + 1 == slabs.layers;
        const FilterSlabs::Slab next = slabs.slab((item + (is_last ? 1 : 0)) % slabs.panels, is_last ? 0 : layer + 1);
        Prefetcher ahead = slabs.prefetcher(next, task.input(1), pixels / ranges * slabs.taps / 24);
        const DirectSum sum = {{}, {}, slab.columns, 1, slabs.taps * slabs.width, layer > 0, &ahead};
        classes.run(task, pixels * range / ranges, pixels * (range + 1) / ranges, multiply, sum, slab.depth,
                    task.output(0) + slab.first_column * slabs.size,
                    task.input(is_transposed ? 2 : 0) + slab.first_depth * slabs.size, task.scratch(buffer));
      }
    }
  });
}

// Uses the same loop as the forward pass, with a slab's channels as its rows, and runs of pixels as its terms.
void prepare_direct_filter_grad(PrepareContext& c, const Window& w, const FilterGroups& filter) {
  const int64_t bytes = byte_size(c.output_dtype(0), c.output_shape(0));
  if (bytes == 0) return;
  if (w.pixels() == 0) return c.serial(0, [=](const Task& task) { std::memset(task.output(0), 0, bytes); });
  constexpr int64_t block = 128;  // Pixels.
  constexpr int64_t most_partial_bytes = 1 << 20;
  const FilterSlabs slabs(c.output_dtype(0), w.taps(), filter, false);
  const int64_t count = slabs.panels * slabs.layers;
  const int64_t chunks = std::clamp<int64_t>(std::min(w.pixels() / 256, most_partial_bytes / bytes), 1, 64);
  const SummedOutput total(c, chunks);
  const int64_t sums = c.scratch(slabs.bytes());
  const int64_t packed = c.scratch(block * slabs.width * slabs.size);
  const int64_t runs = c.scratch(block * int64_t{sizeof(DirectTerm)});
  const std::span<DirectRow> rows = c.array<DirectRow>(slabs.layer_depth);
  for (int64_t i = 0; i < slabs.layer_depth; ++i) rows[i] = {i, i * slabs.taps * slabs.width};
  const int64_t results = filter.groups * filter.results;
  const DirectLoop multiply = direct_loops_for(c).multiply;
  c.count_flops(2 * static_cast<double>(w.pixels() * w.taps()) * static_cast<double>(w.channels * filter.results));

  const auto sum_slab = [=](const Task& task, const FilterSlabs::Slab& slab, int64_t first, int64_t pixels,
                            std::byte* out) {
    Prefetcher ahead = slabs.prefetcher(slab, out, slab.depth * slabs.taps);
    const int64_t blocks = ceil_div(pixels, block);
    for (int64_t i = 0; i < blocks; ++i) {
      const int64_t from = first + pixels * i / blocks;
      const int64_t to = first + pixels * (i + 1) / blocks;
      slabs.copy(task.scratch(packed), task.input(2) + (from * results + slab.first_column) * slabs.size,
                 {to - from, slab.columns, results, 1, slabs.width});
      for (int64_t tap = 0; tap < slabs.taps; ++tap) {
        multiply({rows.first(slab.depth), list_runs(task.scratch<DirectTerm>(runs), w, tap, from, to, slabs.width),
                  slabs.width, w.across.stride * w.channels, slabs.width, i > 0, i + 1 == blocks ? &ahead : nullptr},
                 task.scratch(sums + tap * slabs.width * slabs.size), task.input(0) + slab.first_depth * slabs.size,
                 task.scratch(packed));
      }
    }
    slabs.write(slab, out, task.scratch(sums));
  };
  const double cost = slab_cost(w, slabs) / static_cast<double>(chunks);
  c.for_ranges(chunks * count, cost, [=](const Task& task, int64_t first, int64_t last) {
    for (int64_t item = first; item < last; ++item) {
      const int64_t chunk = item / count;
      const int64_t start = w.pixels() * chunk / chunks;
      const FilterSlabs::Slab slab = slabs.slab(item % count / slabs.layers, item % slabs.layers);
      sum_slab(task, slab, start, w.pixels() * (chunk + 1) / chunks - start, total.part(task, chunk));
    }
  });
  total.add_total_stage(c);
}

void prepare_depthwise(PrepareContext& c, const Window& w, bool is_transposed) {
  if (c.output_shape(0).elements() == 0) return;
  const int64_t pixels = written_pixels(w, is_transposed);
  const int64_t ranges = round_up(ceil_div(pixels, depthwise_range(w)), pixels > 64 ? 2 : 1);
  const TapClasses classes(c, w, is_transposed, {w.channels, w.channels, w.channels}, ceil_div(pixels, ranges));
  const DirectLoop loop = direct_loops_for(c).depthwise;
  const double cost = depthwise_cost(c, w) * static_cast<double>(w.pixels()) / static_cast<double>(ranges);
  c.for_ranges(ranges, cost, [=](const Task& task, int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      classes.run(task, pixels * i / ranges, pixels * (i + 1) / ranges, loop, {.columns = w.channels}, 1,
                  task.output(0), task.input(is_transposed ? 2 : 0), task.input(1));
    }
  });
}

void prepare_depthwise_filter_grad(PrepareContext& c, const Window& w) {
  if (w.channels == 0) return;
  const int64_t size = size_of(c.output_dtype(0));
  const int64_t width = round_up(w.channels, kernels<DirectKernels>().vector_bytes / size);
  const int64_t length = depthwise_range(w);
  const TapClasses classes(c, w, false, {w.channels, w.channels, width}, length);
  const int64_t sums = c.scratch(w.taps() * width * size);
  const DirectLoop loop = direct_loops_for(c).depthwise_filter;
  const BlockCopy copy = kernels<CopyKernels>().for_size(size);
  // Each pixel counts as 8, since a partial sum of so small a filter is worth its cost on fewer pixels.
  add_filter_sums(c, w.pixels(), 8, depthwise_cost(c, w),
                  [=](const Task& task, int64_t first, int64_t last, void* out) {
                    std::memset(task.scratch(sums), 0, w.taps() * width * size);
                    for (; first < last; first += length) {
                      classes.run(task, first, std::min(first + length, last), loop, {.columns = w.channels}, 1,
                                  task.scratch(sums), task.input(0), task.input(2));
                    }
                    copy(out, task.scratch(sums), {w.taps(), w.channels, width, 1, w.channels});
                  });
}

}  // namespace symgrad::detail
