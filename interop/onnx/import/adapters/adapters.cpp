#include "adapters.hpp"

#include <fmt/ranges.h>

#include <array>
#include <numeric>
#include <unordered_map>

#include "../../../../autodiff/io/context.hpp"

namespace symgrad::detail::onnx_import {

const Adapter* find_adapter(std::string_view op) {
  static const std::unordered_map<std::string_view, const Adapter*> table = [] {
    std::unordered_map<std::string_view, const Adapter*> all;
    for (const Adapters family : {
             array_adapters(),
             attention_adapters(),
             control_adapters(),
             elementwise_adapters(),
             image_adapters(),
             loss_adapters(),
             norm_adapters(),
             product_adapters(),
             random_adapters(),
             recurrent_adapters(),
             reduction_adapters(),
             resizing_adapters(),
             scatter_adapters(),
             sequence_adapters(),
             shape_adapters(),
             source_adapters(),
             window_adapters(),
         }) {
      for (const Adapter& adapter : family) all.emplace(adapter.op, &adapter);
    }
    return all;
  }();
  const auto found = table.find(op);
  return found == table.end() ? nullptr : found->second;
}

bool computes_in_float32(const Adapter& adapter) {
  const auto has_it = [&](Adapters family) { return std::ranges::count(family, adapter.op, &Adapter::op) > 0; };
  return std::ranges::any_of(
      std::array{attention_adapters(), image_adapters(), loss_adapters(), norm_adapters(), product_adapters(),
                 recurrent_adapters(), reduction_adapters(), resizing_adapters(), window_adapters()},
      has_it);
}

int checked_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> checked_axes(const Integers& axes, int rank) {
  std::vector<int> checked;
  for (const std::int64_t axis : axes) {
    if (std::ranges::count(checked, checked_axis(axis, rank)) > 0) fail("axis {} is named twice", axis);
    checked.push_back(checked_axis(axis, rank));
  }
  return checked;
}

std::vector<int> axes_between(int first, int end) {
  std::vector<int> axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

int choice(const OnnxNode& node, std::string_view name, std::initializer_list<std::string_view> words) {
  const std::string word = node.text(name, *words.begin());
  const auto* found = std::ranges::find(words, word);
  if (found == words.end()) {
    fail("{} must be one of {}, not {}", name, fmt::join(words.begin(), words.end(), ", "), quote(word));
  }
  return static_cast<int>(found - words.begin());
}

Output channels_last(const Output& x) {
  if (rank_of(x) < 2) fail("{} needs a batch and channels", to_string(x));
  std::vector<int> order = axes_between(0, rank_of(x));
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return rank_of(x) == 2 ? x : transpose(x, order);
}

Output channels_first(const Output& x) {
  std::vector<int> order = axes_between(0, rank_of(x));
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return rank_of(x) == 2 ? x : transpose(x, order);
}

Output wrapped_indices(const OnnxNode& node, const Output& indices, const Input& extent) {
  if (!is_index(indices.dtype())) fail("indices must be int32 or int64, not {}", to_string(indices));
  if (node.known().is_never_negative(indices)) return indices;
  const Output limit = cast(extent.output_in(node.graph(), DType::int64), indices.dtype());
  return node.known().folded(where(indices < 0, indices + limit, indices));
}

}  // namespace symgrad::detail::onnx_import
