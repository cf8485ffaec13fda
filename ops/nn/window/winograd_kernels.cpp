#include "winograd_kernels.hpp"

#include "../../../autodiff/cpu/dispatch.hpp"
#include "../../../autodiff/cpu/gemm.hpp"
#include "../../../autodiff/graph/engine.hpp"
#include "../../array/shape.hpp"
#include "filter_sums.hpp"
#include "winograd.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

int64_t count_tiles(const Window& w, int64_t side) {
  return w.images * ceil_div(w.down.results, side) * ceil_div(w.across.results, side);
}

// Large tiles waste more at the borders, and have more planes of sums to zero and transform back.
int64_t tile_side_for_filter_grad(const Window& w, int64_t results) {
  constexpr int64_t least_tiles = 48;
  constexpr int64_t most_channel_pairs = 128 * 128;
  const auto products = [&](int64_t side) { return count_tiles(w, side) * winograd_planes(side); };
  const bool saves_a_fifth = 5 * products(4) <= 4 * products(2);
  return saves_a_fifth && count_tiles(w, 4) >= least_tiles && w.channels * results <= most_channel_pairs ? 4 : 2;
}

/// Blocks of tiles, whose planes of pixels and of results stay in the L2 cache.
struct PlaneProducts {
  PlaneProducts(PrepareContext& c, const Window& window, int64_t result_channels, bool sums_tiles)
      : w(window),
        results(result_channels),
        size(size_of(c.output_dtype(0))),
        side(sums_tiles ? tile_side_for_filter_grad(w, results) : 2),
        planes(winograd_planes(side)),
        tiles(count_tiles(w, side)),
        loops(&kernels<WinogradKernels>().loops(c.output_dtype(0), side)),
        multiply(kernels<GemmKernels>().for_dtype(c.output_dtype(0))) {
    constexpr int64_t cached_bytes = 192 << 10;
    const int64_t tile_bytes = planes * (w.channels + results) * size;
    // A large filter is read afresh for each block, so blocks must be long enough to pay for that. The same goes for
    // writing its gradient.
    const int64_t least = sums_tiles || planes * w.channels * results * size > cached_bytes ? 48 : 24;
    block = std::min(std::max(cached_bytes / tile_bytes, least), std::max<int64_t>(tiles, 1));
    c.scratch(gemm_scratch_bytes);
    pixel_planes = c.scratch(planes * plane(w.channels) * size);
    result_planes = c.scratch(planes * plane(results) * size);
    c.count_flops(2 * static_cast<double>(w.pixels() * w.taps()) * static_cast<double>(w.channels * results));
    const Gemm product = {.m = block, .n = results, .k = w.channels};
    tile_cost =
        planes * product.cost(c.output_dtype(0)) / static_cast<double>(block) + 0.02 * static_cast<double>(tile_bytes);
  }

  // The stride between planes: an odd number of cache lines, so that they do not map to the same cache sets.
  int64_t plane(int64_t channels) const { return (ceil_div(block * channels * size, 64) | 1) * 64 / size; }

  /// Calls `visit(pixels, results)`, which are parts with the same tiles, for each block.
  template <class Visit>
  void for_each_block(int64_t first, int64_t last, const Visit& visit) const {
    const int64_t blocks = ceil_div(last - first, block);
    for (int64_t i = 0; i < blocks; ++i) {
      const int64_t from = first + (last - first) * i / blocks;
      const int64_t to = first + (last - first) * (i + 1) / blocks;
      visit(WinogradPart{from, to, w.channels, plane(w.channels)}, WinogradPart{from, to, results, plane(results)});
    }
  }

  Window w;
  int64_t results, size, side, planes, tiles;
  const WinogradLoops* loops;
  GemmFunction multiply;
  int64_t block, pixel_planes, result_planes;
  double tile_cost;
};

void add_winograd_stage(PrepareContext& c, const Window& w, int64_t results, int images) {
  if (c.output_shape(0).elements() == 0) return;
  const PlaneProducts p(c, w, results, false);
  const int filter = c.inputs() - 1;
  const int64_t blocks = ceil_div(p.tiles, p.block);
  c.for_ranges(blocks, p.tile_cost * static_cast<double>(p.block), [=](const Task& task, int64_t first, int64_t last) {
    const auto convolve = [&](const WinogradPart& in, const WinogradPart& out) {
      const Gemm product = {in.last_tile - in.first_tile, results, in.channels, in.channels, 1, results, 1, results};
      p.loops->transform_images(p.w, in, task.scratch(p.pixel_planes), task.input(images));
      for (int64_t i = 0; i < p.planes; ++i) {
        p.multiply(product, task.scratch(p.pixel_planes + i * in.plane * p.size),
                   task.input(filter) + i * in.channels * results * p.size,
                   task.scratch(p.result_planes + i * out.plane * p.size), task.scratch());
      }
      p.loops->untransform_results(p.w, out, task.output(0), task.scratch(p.result_planes));
    };
    p.for_each_block(p.tiles * first / blocks, p.tiles * last / blocks, convolve);
  });
}

void prepare_filter_planes(PrepareContext& c) {
  const int64_t size = size_of(c.dtype(0));
  const int64_t count = c.shape(0)[2] * c.shape(0)[3];
  const bool is_reversed = c.attr<bool>("reverse");
  const auto transform = kernels<WinogradKernels>().loops(c.dtype(0), 2).transform_taps;
  const int64_t row = c.shape(0)[3];
  c.for_ranges(c.shape(0)[2], 4 * static_cast<double>(row), [=](const Task& task, int64_t first, int64_t last) {
    const std::byte* first_tap = task.input(0) + (is_reversed ? 8 * count : 0) * size;
    transform(task.output(0) + first * row * size, first_tap + first * row * size, (last - first) * row,
              is_reversed ? -count : count, count);
  });
}

}  // namespace

Output winograd_filter(const Output& filter, bool for_images_grad) {
  static const OpDef op = {
      .name = "WinogradFilter",
      .signature = "filter: T -> planes: T; T: float",
      .attrs = {{"reverse", false}},
      .infer = [](InferContext& c) { c.set(0, {winograd_planes(2), c.shape(0)[2], c.shape(0)[3]}); },
      .prepare = prepare_filter_planes,
      .engine = Engine{.never_fails = true}};
  return apply_op(op, {for_images_grad ? transpose(filter, {0, 1, 3, 2}) : filter}, {{"reverse", for_images_grad}})[0];
}

void prepare_winograd(PrepareContext& c, const Window& w, const FilterGroups& filter) {
  add_winograd_stage(c, w, filter.results, 0);
}

// The images' gradient is a convolution of the results' gradient with the flipped filter.
void prepare_winograd_images_grad(PrepareContext& c, const Window& w, const FilterGroups& filter) {
  const auto flipped = [](const WindowAxis& axis) {
    return WindowAxis{axis.results, axis.extent, 3, 1, 1, 2 - axis.before};
  };
  add_winograd_stage(c, {w.images, flipped(w.down), flipped(w.across), filter.results}, w.channels, 2);
}

void prepare_winograd_filter_grad(PrepareContext& c, const Window& w, const FilterGroups& filter) {
  const PlaneProducts p(c, w, filter.results, true);
  const int64_t count = w.channels * p.results;
  const int64_t plane = count + 64 / p.size;
  const int64_t sums = c.scratch(p.planes * plane * p.size);
  // A tile counts as 2 * side pixels. That is half of a large tile's, since it has about twice as many planes to zero
  // and transform back.
  add_filter_sums(
      c, p.tiles, 2 * p.side, p.tile_cost, [=](const Task& task, int64_t first, int64_t last, std::byte* total) {
        p.for_each_block(first, last, [&](const WinogradPart& in, const WinogradPart& out) {
          const Gemm product = {in.channels, p.results, in.last_tile - in.first_tile, 1, in.channels, p.results,
                                1,           p.results, in.first_tile > first};
          p.loops->transform_images(p.w, in, task.scratch(p.pixel_planes), task.input(0));
          p.loops->transform_results(p.w, out, task.scratch(p.result_planes), task.input(2));
          for (int64_t i = 0; i < p.planes; ++i) {
            p.multiply(product, task.scratch(p.pixel_planes + i * in.plane * p.size),
                       task.scratch(p.result_planes + i * out.plane * p.size), task.scratch(sums + i * plane * p.size),
                       task.scratch());
          }
        });
        if (first < last) p.loops->untransform_filter(total, task.scratch(sums), count, count, plane);
      });
}

}  // namespace symgrad::detail
