// Ops that make a value from attributes and a few numbers.
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/slice.hpp"
#include "adapters.hpp"

namespace symgrad::detail::onnx_import {
namespace {

Tensor constant_value(const OnnxNode& n) {
  if (n.has("value_float")) return Tensor::scalar(static_cast<float>(n.number("value_float")));
  if (n.has("value_int")) return Tensor::scalar(n.integer("value_int"));
  if (n.has("value_ints")) return Tensor::from(n.integers("value_ints"));
  if (!n.has("value_floats")) return n.tensor("value");
  const std::vector<double> numbers = n.numbers("value_floats");
  return Tensor::from(std::vector<float>(numbers.begin(), numbers.end()));
}

Output import_constant_of_shape(OnnxNode& n) {
  const Output value = n.graph().constant(n.has("value") ? n.tensor("value") : Tensor::scalar(0.0F));
  return fill(n.elements(0), reshape(value, Shape()));
}

// A delta that points away from the limit gives an empty result in ONNX, but is an error for `range`.
Output import_range(OnnxNode& n) {
  const Output start = n.scalar(0);
  const Output limit = n.scalar(1);
  const Output delta = n.scalar(2);
  const bool counts_up = type_of(start).values == std::vector<Extent>{0} && n.known().is_never_negative(limit) &&
                         n.known().is_never_negative(delta);
  if (counts_up) return range(start, limit, delta);
  const Output end = where(delta > 0, maximum(start, limit), minimum(start, limit));
  // Constant operands let shape inference find the length, for floats too.
  const auto known = [&](const Output& x) {
    const std::optional<Tensor> tensor = n.known().take(x);
    return tensor ? n.graph().constant(*tensor) : x;
  };
  return range(known(start), known(end), known(delta));
}

Output import_eye_like(OnnxNode& n) {
  if (rank_of(n[0]) != 2) fail("its input must be a matrix, not {}", to_string(n[0]));
  const Output offsets = range(0, dim(n[0], 1)) - expand_dims(range(0, dim(n[0], 0)), 1);
  return cast(equal(offsets, n.integer("k", 0)), n.dtype("dtype", n[0].dtype()));
}

Output import_one_hot(OnnxNode& n) {
  const Output depth = n.known().folded(cast<std::int64_t>(n.scalar(1)));
  const Output given = cast<std::int64_t>(n[0]);
  const Output indices = n.opset() >= 11 ? wrapped_indices(n, given, depth) : given;
  return one_hot(indices, depth, n[2][1], n[2][0], checked_axis(n.integer("axis", -1), rank_of(indices) + 1));
}

constexpr Adapter source_table[] = {
    {"Constant", [](OnnxNode& n) { return n.graph().constant(constant_value(n)); }, 0,
     "value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", import_constant_of_shape, 1, "value"},
    {"EyeLike", import_eye_like, 1, "dtype k", 7, "dtype"},
    {"OneHot", import_one_hot, 3, "axis"},
    {"Range", import_range, 3, "stash_type"},
};

}  // namespace

Adapters source_adapters() { return source_table; }

}  // namespace symgrad::detail::onnx_import
