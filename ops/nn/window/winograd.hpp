// Winograd's 3x3 convolution. Each 2x2 tile of results is made from 4x4 pixels with 16 products for each pair of
// channels, instead of 36: pixels and filter are spread over 16 planes, which are multiplied as matrices one by one.
#pragma once

#include "window.hpp"

namespace symgrad::detail {

inline constexpr std::int64_t winograd_planes = 16;

/// Some tiles, numbered through the whole batch, and the planes that hold a row of `channels` elements for each.
struct WinogradPart {
  std::int64_t first_tile, last_tile;
  std::int64_t channels;
  std::int64_t plane;  // Elements from one plane to the next.
};

struct WinogradLoops {
  using TileLoop = void (*)(const Window& window, const WinogradPart& part, void* out, const void* in);
  /// Covers `count` elements of each tap and plane. `stride_of_taps` may be negative.
  using FilterLoop = void (*)(void* out, const void* in, std::int64_t count, std::int64_t stride_of_taps,
                              std::int64_t stride_of_planes);

  TileLoop spread_images;     // planes <- images
  TileLoop spread_results;    // planes <- results
  TileLoop collect_results;   // results <- planes
  FilterLoop spread_filter;   // planes <- filter
  FilterLoop collect_filter;  // filter <- planes
};

struct WinogradKernels {
  WinogradLoops float32, float64;

  const WinogradLoops& for_dtype(DType dtype) const { return by_float(dtype, float32, float64); }
};

}  // namespace symgrad::detail
