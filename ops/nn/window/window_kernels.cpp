#include "window_kernels.hpp"

#include <cstring>

#include "../../../autodiff/cpu/dispatch.hpp"
#include "../../../autodiff/cpu/gemm.hpp"
#include "direct_kernels.hpp"
#include "filter_sums.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

const WindowLoops& loops_for(const PrepareContext& c) { return kernels<WindowKernels>().for_dtype(c.output_dtype(0)); }

// Rough nanoseconds for one result: a fixed part, and for each tap its start and the bytes of its channels.
double loop_cost_per_pixel(const PrepareContext& c, const Window& w) {
  return 2 +
         static_cast<double>(w.taps()) * (0.5 + 0.02 * static_cast<double>(w.channels * size_of(c.output_dtype(0))));
}

// A stage in which `loop` makes results from the inputs `a` and `b`.
void add_gathering_stage(PrepareContext& c, const Window& w, WindowLoop loop, int a, int b) {
  c.for_ranges(w.pixels(), loop_cost_per_pixel(c, w), [=](const Task& task, int64_t first, int64_t last) {
    loop(w, {first, last}, task.output(0), task.input(a), task.input(b));
  });
}

// The results whose windows may reach these rows of the images.
WindowPart part_reaching(const Window& w, int64_t first_row, int64_t last_row) {
  const WindowAxis& y = w.down;
  const auto first_pixel_from = [&](int64_t row, int64_t reach) {
    const int64_t line = ceil_div(std::max<int64_t>(row % y.extent + y.before - reach, 0), y.stride);
    return (row / y.extent * y.results + std::min(line, y.results)) * w.across.results;
  };
  return {first_pixel_from(first_row, (y.taps - 1) * y.dilation), first_pixel_from(last_row - 1, -1), first_row,
          last_row};
}

// Adds a stage that zeroes output 0, which has the images' shape, and calls `add(task, part)` to add to it. Each task
// owns a band of rows, so a window that spans two bands is visited by both tasks.
template <class Add>
void add_scattering_stage(PrepareContext& c, const Window& w, double pixel_cost, int64_t least_pixels, const Add& add) {
  if (c.output_shape(0).elements() == 0) return;
  constexpr int64_t wanted_tasks = 64;
  const int64_t row_bytes = w.across.extent * w.channels * size_of(c.output_dtype(0));
  const double cost =
      pixel_cost * static_cast<double>(w.pixels()) + 0.02 * static_cast<double>(row_bytes * w.image_rows());
  const int64_t band = std::max({ceil_div(w.image_rows(), wanted_tasks), 8 * w.down.taps * w.down.dilation,
                                 ceil_div(least_pixels * w.image_rows(), std::max<int64_t>(w.pixels(), 1))});
  const int64_t rows = band * 2 > w.down.extent ? round_up(band, w.down.extent) : band;
  c.parallel(ceil_div(w.image_rows(), rows), cost, [=](const Task& task) {
    const int64_t first = task.index() * rows;
    const int64_t last = std::min(first + rows, w.image_rows());
    std::memset(task.output(0) + first * row_bytes, 0, (last - first) * row_bytes);
    add(task, part_reaching(w, first, last));
  });
}

void add_scattering_stage(PrepareContext& c, const Window& w, WindowLoop loop, int a, int b) {
  add_scattering_stage(c, w, 1.5 * loop_cost_per_pixel(c, w), 1, [=](const Task& task, const WindowPart& part) {
    loop(w, part, task.output(0), task.input(a), task.input(b));
  });
}

/// A convolution of one group as matrix products (im2col): the patches under the window are gathered, a block at a
/// time, as the rows of a matrix.
struct PatchProducts {
  PatchProducts(PrepareContext& c, const Window& window, int64_t result_channels)
      : w(window),
        size(size_of(c.output_dtype(0))),
        depth(w.taps() * w.channels),
        results(result_channels),
        loops(&loops_for(c)),
        multiply(kernels<GemmKernels>().for_dtype(c.output_dtype(0))) {
    constexpr int64_t cached_bytes = 96 << 10;
    const int64_t patch_bytes = std::max<int64_t>(depth * size, 1);
    // A large filter is read afresh for each block, so blocks must be long enough to pay for that.
    const int64_t least = patch_bytes * results > cached_bytes ? 96 : 24;
    block = std::min(std::clamp<int64_t>(cached_bytes / patch_bytes, least, 480), std::max<int64_t>(w.pixels(), 1));
    c.scratch(gemm_scratch_bytes);
    c.count_flops(2 * static_cast<double>(w.pixels()) * static_cast<double>(depth * results));
    patches = c.scratch(block * patch_bytes + patch_slack_bytes);
    const Gemm whole = {.m = block, .n = results, .k = depth};
    pixel_cost = whole.cost(c.output_dtype(0)) / static_cast<double>(block) + 0.02 * static_cast<double>(patch_bytes);
  }

  /// Calls `visit(block, its pixels, offset in the results in bytes)` for each block.
  template <class Visit>
  void for_each_block(WindowPart part, const Visit& visit) const {
    const int64_t first = part.first_pixel;
    const int64_t count = part.last_pixel - first;
    const int64_t blocks = ceil_div(count, block);
    for (int64_t i = 0; i < blocks; ++i) {
      part.first_pixel = first + count * i / blocks;
      part.last_pixel = first + count * (i + 1) / blocks;
      visit(part, part.last_pixel - part.first_pixel, part.first_pixel * results * size);
    }
  }

  Window w;
  int64_t size, depth, results;
  const WindowLoops* loops;
  GemmFunction multiply;
  int64_t block, patches;
  double pixel_cost;
};

}  // namespace

void prepare_convolution(PrepareContext& c, const Window& w, const FilterGroups& filter) {
  if (c.output_shape(0).elements() == 0) return;
  if (filter.is_depthwise()) return prepare_depthwise(c, w, false);
  if (filter.suits_direct()) return prepare_direct(c, w, filter, false);
  const PatchProducts p(c, w, filter.results);
  const int64_t blocks = ceil_div(w.pixels(), p.block);
  c.for_ranges(blocks, p.pixel_cost * static_cast<double>(p.block), [=](const Task& task, int64_t first, int64_t last) {
    const WindowPart whole = {p.w.pixels() * first / blocks, p.w.pixels() * last / blocks};
    p.for_each_block(whole, [&](const WindowPart& part, int64_t pixels, int64_t in_results) {
      p.loops->gather_patches(p.w, part, task.scratch(p.patches), task.input(0), nullptr);
      p.multiply({pixels, p.results, p.depth, p.depth, 1, p.results, 1, p.results}, task.scratch(p.patches),
                 task.input(1), task.output(0) + in_results, task.scratch());
    });
  });
}

void prepare_convolution_images_grad(PrepareContext& c, const Window& w, const FilterGroups& filter) {
  if (filter.is_depthwise()) return prepare_depthwise(c, w, true);
  if (filter.suits_direct()) return prepare_direct(c, w, filter, true);
  const PatchProducts p(c, w, filter.results);
  add_scattering_stage(c, w, p.pixel_cost, p.block, [=](const Task& task, const WindowPart& whole) {
    p.for_each_block(whole, [&](const WindowPart& part, int64_t pixels, int64_t in_results) {
      p.multiply({pixels, p.depth, p.results, p.results, 1, 1, p.results, p.depth}, task.input(2) + in_results,
                 task.input(1), task.scratch(p.patches), task.scratch());
      p.loops->scatter_patches(p.w, part, task.output(0), task.scratch(p.patches), nullptr);
    });
  });
}

void prepare_convolution_filter_grad(PrepareContext& c, const Window& w, const FilterGroups& filter) {
  if (filter.is_depthwise()) return prepare_depthwise_filter_grad(c, w);
  if (filter.suits_direct()) return prepare_direct_filter_grad(c, w, filter);
  const PatchProducts p(c, w, filter.results);
  add_filter_sums(c, w.pixels(), 1, p.pixel_cost, [=](const Task& task, int64_t first, int64_t last, std::byte* sum) {
    p.for_each_block({first, last}, [&](const WindowPart& part, int64_t pixels, int64_t in_results) {
      p.loops->gather_patches(p.w, part, task.scratch(p.patches), task.input(0), nullptr);
      p.multiply({p.depth, p.results, pixels, 1, p.depth, p.results, 1, p.results, true}, task.scratch(p.patches),
                 task.input(2) + in_results, sum, task.scratch());
    });
  });
}

void prepare_avg_pool(PrepareContext& c, const Window& w, const FilterGroups& /*none*/) {
  add_gathering_stage(c, w, loops_for(c).mean, 0, 0);
}

void prepare_avg_pool_grad(PrepareContext& c, const Window& w, const FilterGroups& /*none*/) {
  add_scattering_stage(c, w, loops_for(c).spread_mean, 1, 1);
}

void prepare_max_pool(PrepareContext& c, const Window& w, const FilterGroups& /*none*/) {
  add_gathering_stage(c, w, is_float(c.dtype(0)) ? loops_for(c).max : kernels<WindowKernels>().max_of_int64, 0, 0);
}

void prepare_max_pool_grad(PrepareContext& c, const Window& w, const FilterGroups& /*none*/) {
  const auto covers_once = [](const WindowAxis& axis) {
    return axis.before == 0 && axis.taps == axis.stride && axis.results * axis.stride >= axis.extent;
  };
  if (covers_once(w.down) && covers_once(w.across)) return add_gathering_stage(c, w, loops_for(c).place_at_max, 0, 2);
  add_scattering_stage(c, w, loops_for(c).route_to_max, 0, 2);
}

void prepare_max_pool_grad_grad(PrepareContext& c, const Window& w, const FilterGroups& /*none*/) {
  add_gathering_stage(c, w, loops_for(c).take_at_max, 0, 2);
}

}  // namespace symgrad::detail
