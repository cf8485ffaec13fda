// A window that slides over NHWC images, and the inner loops that follow it.
#pragma once

#include <cstdint>

#include "../../../autodiff/tensor/dtype.hpp"

namespace symgrad::detail {

/// Tap `t` of result `i` lies at `i * stride + t * dilation - before`, which may be outside [0, extent).
struct WindowAxis {
  std::int64_t extent, results, taps, stride, dilation, before;
};

struct Window {
  std::int64_t images;
  WindowAxis down, across;
  std::int64_t channels;

  /// Results, and rows of the images, are numbered through the whole batch.
  std::int64_t pixels() const { return images * down.results * across.results; }
  std::int64_t image_rows() const { return images * down.extent; }
  std::int64_t taps() const { return down.taps * across.taps; }
};

/// The work of one call. Pointers are to whole tensors, but for `patches`, which starts at the first pixel.
struct WindowPart {
  std::int64_t first_pixel, last_pixel;
  /// A loop that adds to images leaves their other rows alone.
  std::int64_t first_row = 0, last_row = 0;
};

/// `WindowLoops` says what `out`, `a` and `b` are for each loop.
using WindowLoop = void (*)(const Window& window, const WindowPart& part, void* out, const void* a, const void* b);

/// Gathering patches may overwrite this many bytes past their end.
inline constexpr std::int64_t patch_slack_bytes = 64;

struct WindowLoops {
  WindowLoop gather_patches;   // patches <- images
  WindowLoop scatter_patches;  // images += patches
  WindowLoop mean;             // results <- images
  WindowLoop spread_mean;      // images += results
  WindowLoop max;              // results <- images
  WindowLoop route_to_max;     // images += results (b), at the maximum of images (a)
  WindowLoop place_at_max;     // As `route_to_max`, for windows that tile the image: it stores instead of adding.
  WindowLoop take_at_max;      // results <- images (b), at the maximum of images (a)
};

struct WindowKernels {
  WindowLoops float32, float64;
  WindowLoop max_of_int64;

  const WindowLoops& for_dtype(DType dtype) const { return by_float(dtype, float32, float64); }
};

}  // namespace symgrad::detail
