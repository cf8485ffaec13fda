// The families of adapters, and what they share.
#pragma once

#include <span>

#include "../../../../ops/array/dims.hpp"
#include "../../../../ops/array/shape.hpp"
#include "../../../../ops/elementwise/elementwise.hpp"
#include "../adapter.hpp"
#include "../known_values.hpp"

namespace symgrad::detail::onnx_import {

using Adapters = std::span<const Adapter>;

Adapters array_adapters();
Adapters attention_adapters();
Adapters control_adapters();
Adapters elementwise_adapters();
Adapters image_adapters();
Adapters loss_adapters();
Adapters norm_adapters();
Adapters product_adapters();
Adapters random_adapters();
Adapters recurrent_adapters();
Adapters reduction_adapters();
Adapters resizing_adapters();
Adapters scatter_adapters();
Adapters sequence_adapters();
Adapters shape_adapters();
Adapters source_adapters();
Adapters window_adapters();

inline int rank_of(const Output& x) { return x.shape().rank(); }

/// Checks an axis of a value of that rank, and counts a negative one from the end.
int checked_axis(std::int64_t axis, int rank);
std::vector<int> checked_axes(const Integers& axes, int rank);
/// The axes from `first` up to `end`.
std::vector<int> axes_between(int first, int end);

/// The index in `words` of a string attribute's value, or 0 if the attribute is missing.
int choice(const OnnxNode& node, std::string_view name, std::initializer_list<std::string_view> words);

/// ONNX has the channels on axis 1, and symgrad on the last. The compiler cancels these transposes between layers.
Output channels_last(const Output& x);
Output channels_first(const Output& x);

/// `indices`, with `extent` added to those that are negative.
Output wrapped_indices(const OnnxNode& node, const Output& indices, const Input& extent);

}  // namespace symgrad::detail::onnx_import
