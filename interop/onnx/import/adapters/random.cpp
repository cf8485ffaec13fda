// The distributions are ONNX's, but the numbers follow from the graph's seed, so the attribute `seed` is not read.
#include "../../../../ops/random/random.hpp"

#include "adapters.hpp"

namespace symgrad::detail::onnx_import {
namespace {

Output import_dropout(OnnxNode& n) {
  const Output x = n[0];
  if (!n.has_input(2) || n.known().truth(n[2]) == false) {
    // The mask was of the input's dtype until opset 10.
    const Output one = cast(n.graph().constant(true), n.opset() >= 10 ? DType::boolean : x.dtype());
    if (n.has_output(1)) n.set(1, broadcast_to(one, dims_of(x)));
    return x;
  }
  const Output ratio = n.has_input(1) ? cast(n.scalar(1), x.dtype()) : Input(0.5).output_like(x);
  const Output rate = where(n.scalar(2), ratio, 0);
  if (!n.has_output(1)) return dropout(x, rate);
  const Output factors = dropout(broadcast_to(Input(1).output_like(x), dims_of(x)), rate);
  n.set(1, factors > 0);
  return x * factors;
}

/// The shape and dtype to draw. The ops whose name ends in Like take them from their input.
struct Sample {
  explicit Sample(const OnnxNode& n)
      : shape(n.input_count() > 0 ? ShapeInput(dims_of(n[0])) : ShapeInput(n.integers("shape"))),
        dtype(n.dtype("dtype", n.input_count() > 0 ? n[0].dtype() : DType::float32)) {}

  ShapeInput shape;
  DType dtype;
};

Output import_normal(OnnxNode& n) {
  const Sample sample(n);
  return random_normal(n.graph(), sample.shape, sample.dtype) * n.number("scale", 1) + n.number("mean", 0);
}

Output import_uniform(OnnxNode& n) {
  const Sample sample(n);
  const double low = n.number("low", 0);
  return random_uniform(n.graph(), sample.shape, sample.dtype) * (n.number("high", 1) - low) + low;
}

Output import_bernoulli(OnnxNode& n) {
  const Sample sample(n);
  return cast(random_uniform(n.graph(), sample.shape, n[0].dtype()) < n[0], sample.dtype);
}

Output import_multinomial(OnnxNode& n) {
  return cast(random_categorical(n[0], n.integer("sample_size", 1)), n.dtype("dtype", DType::int32));
}

constexpr Adapter random_table[] = {
    {"Bernoulli", import_bernoulli, 1, "dtype seed", 7, "dtype"},
    {"Dropout", import_dropout, 3, "ratio seed"},
    {"Multinomial", import_multinomial, 1, "dtype sample_size seed", 7, "dtype"},
    {"RandomNormal", import_normal, 0, "dtype mean scale seed shape", 7, "dtype"},
    {"RandomNormalLike", import_normal, 1, "dtype mean scale seed", 7, "dtype"},
    {"RandomUniform", import_uniform, 0, "dtype high low seed shape", 7, "dtype"},
    {"RandomUniformLike", import_uniform, 1, "dtype high low seed", 7, "dtype"},
};

}  // namespace

Adapters random_adapters() { return random_table; }

}  // namespace symgrad::detail::onnx_import
