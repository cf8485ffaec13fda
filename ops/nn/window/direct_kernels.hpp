// Direct convolutions, which read their images in place, and their filters in either layout.
#pragma once

#include "window_kernels.hpp"

namespace symgrad::detail {

/// Makes results from input 0 or, if it `is_transposed`, images from input 2. The filter is input 1.
void prepare_direct(PrepareContext& c, const Window& window, const FilterGroups& filter, bool is_transposed);
void prepare_direct_filter_grad(PrepareContext& c, const Window& window, const FilterGroups& filter);

/// The kernels for depthwise filters: groups of one channel with one result, and a filter with its taps first.
void prepare_depthwise(PrepareContext& c, const Window& window, bool is_transposed);
void prepare_depthwise_filter_grad(PrepareContext& c, const Window& window);

}  // namespace symgrad::detail
