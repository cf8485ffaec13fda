// How the compiler replaces the kernels of Conv2D and of its two gradient ops by faster ones.
#pragma once

#include <array>

#include "../../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// With this attr, a kernel takes or gives its filter as [results, channels, down, across], as PyTorch and ONNX keep
/// it.
inline constexpr std::string_view taps_last_attr = "taps_last";
/// The permutations from that layout to the usual one, and back.
inline constexpr std::array<int, 4> taps_to_front = {2, 3, 1, 0};
inline constexpr std::array<int, 4> taps_to_back = {3, 2, 0, 1};

/// A larger filter is not worth reading again for each image, if those have few pixels.
inline constexpr std::int64_t most_small_filter_elements = 8192;

/// The `simplify` rule. `output_role` says what the node computes: the images' gradient (x), the filter's (w) or the
/// results (y). `winograd` is the Winograd form of its op.
std::optional<Outputs> simplify_convolution(const Node& node, char output_role, const OpDef& winograd);

/// The `Engine::transposed` of the filter's gradient, which can write the layout of `taps_last_attr`.
std::optional<Output> transposed_filter_grad(const Node& node, const std::vector<int>& permutation);

}  // namespace symgrad::detail
