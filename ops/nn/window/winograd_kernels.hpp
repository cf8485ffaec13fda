// Kernels for a 3x3 convolution with stride 1 and one group.
#pragma once

#include "../../../autodiff/graph/op_def.hpp"
#include "window_kernels.hpp"

namespace symgrad::detail {

/// The filter transformed to planes, for the convolution itself or for the gradient of its images.
Output winograd_filter(const Output& filter, bool for_images_grad);

/// These two take the planes of the filter as one more input.
void prepare_winograd(PrepareContext& c, const Window& window, const FilterGroups& filter);
void prepare_winograd_images_grad(PrepareContext& c, const Window& window, const FilterGroups& filter);

void prepare_winograd_filter_grad(PrepareContext& c, const Window& window, const FilterGroups& filter);

}  // namespace symgrad::detail
