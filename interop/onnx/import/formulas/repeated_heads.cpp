#include "repeated_heads.hpp"

#include <numeric>

#include "../../../../ops/array/dims.hpp"

namespace symgrad::detail::onnx_import {
namespace {

bool have_same_matrices(const Output& a, const Output& b) {
  const Extents& first = type_of(a).shape;
  const Extents& second = type_of(b).shape;
  return first.size() >= 2 && second.size() >= 2 && std::equal(first.end() - 2, first.end(), second.end() - 2);
}

// Looks through reshapes that keep the last two axes, and so the order of the matrices.
Output before_regrouping(const Matcher& match, Output x) {
  constexpr int most_reshapes = 4;
  for (int i = 0; i < most_reshapes; ++i) {
    const Outputs source = match.operands(x, "Reshape");
    if (source.empty() || !have_same_matrices(source[0], x)) break;
    x = source[0];
  }
  return x;
}

std::optional<Output> before_matrix_transpose(const Matcher& match, const Output& x) {
  const Outputs source = match.operands(before_regrouping(match, x), "Transpose");
  if (source.empty()) return {};
  const int rank = source[0].shape().rank();
  std::vector<int> swapped(rank);
  std::iota(swapped.begin(), swapped.end(), 0);
  std::swap(swapped[rank - 2], swapped[rank - 1]);
  return fixed_axes(source[1], rank) == swapped ? std::optional(source[0]) : std::nullopt;
}

}  // namespace

std::optional<Output> before_repeated_heads(const Matcher& match, const Output& x, bool is_transposed) {
  const Extents& joined = type_of(x).shape;
  const int axis = joined.size() - 3;
  const std::optional<Output> upright = is_transposed ? before_matrix_transpose(match, x) : x;
  if (axis < 0 || !upright) return {};
  const Output repeated = before_regrouping(match, *upright);
  const Outputs source = match.operands(repeated, "BroadcastTo");
  Extents shape = type_of(repeated).shape;
  if (source.empty() || shape.size() != joined.size() + 1) return {};
  if (!std::equal(joined.begin(), joined.begin() + axis, shape.begin())) return {};
  shape[axis + 1] = 1;
  return type_of(source[0]).shape == shape ? std::optional(source[0]) : std::nullopt;
}

}  // namespace symgrad::detail::onnx_import
