// Convolutions, pools and their gradients, over any number of axes, in ONNX's layout: images are [batch, channels,
// axes...], and filters [output channels, channels of a group, axes...].
//
// Each is ONNX's own op where ONNX Runtime has it, which is in float32 and with a window that is known before the run.
// Otherwise it gathers the patches of the images, or scatters them.
#pragma once

#include "lowerings.hpp"

namespace symgrad::detail::onnx_export {

/// Tap `t` of result `i` lies at `i * stride + t * dilation - before`. The values are int64 scalars.
struct SlidingAxis {
  /// `before` and `after` are the explicit padding.
  SlidingAxis(Output extent, Output taps, std::int64_t stride, std::int64_t dilation, std::int64_t before,
              std::int64_t after);
  /// Pads as `Padding::same` does.
  void pad_to_same();

  Output extent, taps, before, after, results;
  std::int64_t stride, dilation;
};

struct Sliding {
  Output batch, channels;  // Of the images.
  std::vector<SlidingAxis> axes;
};

Output convolve(const Sliding& window, const Output& images, const Output& filter);
Output convolve_images_grad(const Sliding& window, const Output& filter, const Output& dy);
Output convolve_filter_grad(const Sliding& window, const Output& images, const Output& dy,
                            const Output& group_channels);

Output pool_maxima(const Sliding& window, const Output& images);
/// Images of zeros, with each of `dy` added where the first maximum of its window lies.
Output route_to_maxima(const Sliding& window, const Output& images, const Output& dy);
/// For each window, the element of `values` that lies where the first maximum of `images` does.
Output take_at_maxima(const Sliding& window, const Output& images, const Output& values);

/// Average pooling that does not count the padding. `spread_means` is its gradient.
Output pool_means(const Sliding& window, const Output& images);
Output spread_means(const Sliding& window, const Output& dy);

}  // namespace symgrad::detail::onnx_export
