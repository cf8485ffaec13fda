// The kernels of the ops in window_ops.cpp, for NHWC images. Inputs are in TensorFlow's order.
#pragma once

#include "../../../autodiff/graph/prepare_context.hpp"
#include "window.hpp"

namespace symgrad::detail {

/// The channels are cut into groups, each of which makes `results` of the output channels from its own.
struct FilterGroups {
  std::int64_t groups = 1, channels = 1, results = 1;
  bool has_taps_last = false;  // The filter is [results, channels, down, across].

  bool is_depthwise() const { return channels == 1 && results == 1; }
  /// Whether the direct kernels serve. Depthwise filters, and those with few input channels, have faster ones.
  bool suits_direct() const { return !is_depthwise() && (groups > 1 || channels >= 8); }
};

using WindowKernel = void (*)(PrepareContext& c, const Window& window, const FilterGroups& filter);

void prepare_convolution(PrepareContext& c, const Window& window, const FilterGroups& filter);
void prepare_convolution_images_grad(PrepareContext& c, const Window& window, const FilterGroups& filter);
void prepare_convolution_filter_grad(PrepareContext& c, const Window& window, const FilterGroups& filter);

void prepare_avg_pool(PrepareContext& c, const Window& window, const FilterGroups& /*none*/);
void prepare_avg_pool_grad(PrepareContext& c, const Window& window, const FilterGroups& /*none*/);
void prepare_max_pool(PrepareContext& c, const Window& window, const FilterGroups& /*none*/);
void prepare_max_pool_grad(PrepareContext& c, const Window& window, const FilterGroups& /*none*/);
void prepare_max_pool_grad_grad(PrepareContext& c, const Window& window, const FilterGroups& /*none*/);

}  // namespace symgrad::detail
