// Random ops keep their distributions. Their values are the engine's own.
#include "../../../../ops/array/dims.hpp"
#include "../../../../ops/array/shape.hpp"
#include "../../../../ops/elementwise/elementwise.hpp"
#include "../../../../ops/reduce/ranking.hpp"
#include "lowerings.hpp"

namespace symgrad::detail::onnx_export {
namespace {

// ONNX's seed is a float32, so it must stay below 2^24 to tell the streams apart.
Output drawn(const Call& c, const char* type, DType dtype, const ShapeInput& shape) {
  constexpr std::uint64_t seeds = 1 << 24;
  const std::uint64_t seed = c.node.attr<std::uint64_t>("seed") * 1000003 + c.node.attr<std::uint64_t>("seed2");
  const Output like = broadcast_to(Input(0).output_in(c.node.graph(), dtype), shape);
  return onnx_like(like, type, {like}, {{"seed", static_cast<double>(seed % seeds)}});
}

Output lower_uniform_int(const Call& c) {
  const Output width = cast<double>(c.in[2]) - cast<double>(c.in[1]);
  const Output offset = floor(drawn(c, "RandomUniformLike", DType::float64, c.in[0]) * width);
  return minimum(c.in[1] + cast(offset, c.out.dtype()), c.in[2] - 1);
}

// The Gumbel-max trick: the argmax of the logits plus Gumbel noise.
Output lower_multinomial(const Call& c) {
  const Output& logits = c.in[0];
  const Output uniform = drawn(c, "RandomUniformLike", DType::float64, {dim(logits, 0), c.in[1], dim(logits, 1)});
  return cast(argmax(expand_dims(cast<double>(logits), 1) - log(-log(uniform)), 2), c.out.dtype());
}

}  // namespace

std::span<const NamedLowering> random_lowerings() {
  using C = const Call&;
  static const NamedLowering table[] = {
      {"RandomUniform", +[](C c) { return drawn(c, "RandomUniformLike", c.out.dtype(), c.in[0]); }},
      {"RandomStandardNormal", +[](C c) { return drawn(c, "RandomNormalLike", c.out.dtype(), c.in[0]); }},
      {"RandomUniformInt", lower_uniform_int},
      {"Multinomial", lower_multinomial}};
  return table;
}

}  // namespace symgrad::detail::onnx_export
