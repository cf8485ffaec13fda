// Winograd's 3x3 convolution. Each 2x2 tile of results is made from 4x4 pixels with 16 products for each pair of
// channels, instead of 36: the pixels and the filter are transformed to 16 planes, each plane is one matrix product,
// and the inverse transform gives the results.
//
// A 4x4 tile takes 36 products instead of 144. But its rounding errors would let a pixel affect results whose windows
// do not contain it, so such tiles serve only the filter's gradient, which is a sum over all of them anyway.
#pragma once

#include <array>

#include "window.hpp"

namespace symgrad::detail {

/// The fewest input and output channels. With fewer, the transforms cost more than they save. The loops rely on it,
/// since they load and store only whole vectors of channels.
inline constexpr std::int64_t least_winograd_channels = 16;

/// How many planes a tile of `side` by `side` results has.
constexpr std::int64_t winograd_planes(std::int64_t side) { return (side + 2) * (side + 2); }

/// Some tiles, numbered through the whole batch, and the planes that hold a row of `channels` elements for each.
struct WinogradPart {
  std::int64_t first_tile, last_tile;
  std::int64_t channels;
  std::int64_t plane;  // Elements from one plane to the next.
};

struct WinogradLoops {
  using TileLoop = void (*)(const Window& window, const WinogradPart& part, void* out, const void* in);
  /// Transforms `count` elements of each tap, at least `least_winograd_channels`. `stride_of_taps` may be negative.
  using FilterLoop = void (*)(void* out, const void* in, std::int64_t count, std::int64_t stride_of_taps,
                              std::int64_t stride_of_planes);

  TileLoop transform_images;      // planes <- images
  TileLoop transform_results;     // planes <- results
  FilterLoop untransform_filter;  // filter <- planes
  // These two exist only for tiles of 2x2.
  TileLoop untransform_results = nullptr;  // results <- planes
  FilterLoop transform_taps = nullptr;     // planes <- filter
};

struct WinogradKernels {
  std::array<WinogradLoops, 2> float32, float64;

  /// `side` is 2 or 4.
  const WinogradLoops& loops(DType dtype, std::int64_t side) const {
    return by_float(dtype, float32, float64)[side == 2 ? 0 : 1];
  }
};

}  // namespace symgrad::detail
