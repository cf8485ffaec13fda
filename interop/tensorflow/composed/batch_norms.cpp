#include <numeric>

#include "../../../autodiff/io/context.hpp"
#include "../../../ops/array/fill.hpp"
#include "../../../ops/elementwise/elementwise.hpp"
#include "../../../ops/elementwise/short_floats.hpp"
#include "../../../ops/nn/channel_norms.hpp"
#include "../../../ops/reduce/reduce.hpp"
#include "composed_ops.hpp"

namespace symgrad::detail {
namespace {

/// The attrs that FusedBatchNorm shares with its gradient.
class FusedNorm {
 public:
  explicit FusedNorm(const proto::NodeDef& def)
      : is_training(flag_or(def, "is_training", true)),
        epsilon(float_or(def, "epsilon", 1e-4F)),
        format_(text_or(def, "data_format", "NHWC")) {
    if (format_ != "NHWC" && format_ != "NCHW" && format_ != "NDHWC" && format_ != "NCDHW")
      fail("the attr \"data_format\" must be NHWC, NCHW, NDHWC or NCDHW, not {}", quote(format_));
  }

  Output to_channels_last(const Output& x) const {
    if (x.shape().rank() != 4 && x.shape().rank() != 5) fail("it needs 4 or 5 axes, not {}", to_string(x));
    return with_channels_moved(x, 1);
  }
  Output from_channels_last(const Output& x) const { return with_channels_moved(x, x.shape().rank() - 2); }

  bool is_training;
  double epsilon;

 private:
  Output with_channels_moved(const Output& x, int shift) const {
    if (format_.ends_with('C')) return x;
    std::vector<int> order(x.shape().rank());
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + 1, order.begin() + 1 + shift, order.end());
    return transpose(x, order);
  }

  std::string format_;
};

Output rows_of(const Output& x) { return cast(floor_div(element_count(x), maximum(dim(x, -1), 1)), x.dtype()); }

// Outputs 1 and 2 are the next moving averages, with Bessel's correction. 3 and 4 are the moments that were used. If x
// is a 16-bit float, the other inputs and outputs are float32.
Outputs fused_batch_norm(const proto::NodeDef& def, const Outputs& in) {
  const FusedNorm norm(def);
  const Output x = norm.to_channels_last(widened(in[0]));
  Outputs out;
  if (norm.is_training) {
    const auto [y, moments] = normalized_in_batch(x, in[1], in[2], norm.epsilon);
    const double share = float_or(def, "exponential_avg_factor", 1);
    const auto averaged = [&](const Output& old, const Output& now) {
      return share == 1 ? now : (1 - share) * old + share * now;
    };
    const Output rows = rows_of(x);
    const Output unbiased = moments.variance * (rows / maximum(rows - 1, 1));
    out = {y, averaged(in[3], moments.mean), averaged(in[4], unbiased), moments.mean, moments.variance};
  } else {
    out = {normalized_with(x, in[1], in[2], in[3], in[4], norm.epsilon), in[3], in[4], in[3], in[4]};
  }
  out[0] = cast(norm.from_channels_last(out[0]), in[0].dtype());
  return out;
}

// Version 3 has a sixth output, which is scratch space in TensorFlow.
Outputs fused_batch_norm_v3(const proto::NodeDef& def, const Outputs& in) {
  Outputs out = fused_batch_norm(def, in);
  out.push_back(Input(0).output_in(in[0].graph(), arithmetic_dtype(in[0].dtype())));
  return out;
}

// The inputs are the output's gradient, x, the scale, and the mean and variance that were used.
Outputs fused_batch_norm_gradient(const proto::NodeDef& def, const Outputs& in) {
  const FusedNorm norm(def);
  const Output dy = norm.to_channels_last(widened(in[0]));
  const Output standard = normalized_with(norm.to_channels_last(widened(in[1])), 1, 0, in[3], in[4], norm.epsilon);
  std::vector<int> axes(dy.shape().rank() - 1);
  std::iota(axes.begin(), axes.end(), 0);
  const Output for_scale = reduce_sum(dy * standard, {.axes = axes});
  const Output for_offset = reduce_sum(dy, {.axes = axes});
  const Output centered = norm.is_training ? dy - (for_offset + standard * for_scale) / rows_of(dy) : dy;
  const Output dx = centered * (in[2] * rsqrt(in[4] + norm.epsilon));
  const Output empty = fill({0}, Input(0).output_like(dy));
  return {cast(norm.from_channels_last(dx), in[0].dtype()), for_scale, for_offset, empty, empty};
}

// The inputs are x, the mean, the variance, the offset and the scale.
Outputs global_normalization(const proto::NodeDef& def, const Outputs& in) {
  const bool scales = require_attr(def, "scale_after_normalization", proto::AttrValue::kB).b();
  const double epsilon = require_attr(def, "variance_epsilon", proto::AttrValue::kF).f();
  return {normalized_with(in[0], scales ? Input(in[4]) : Input(1), in[3], in[1], in[2], epsilon)};
}

using OutputNames = decltype(ComposedOp::outputs);
constexpr OutputNames norm_outputs = {
    "y", "batch_mean", "batch_variance", "reserve_space_1", "reserve_space_2", "reserve_space_3"};
constexpr OutputNames gradient_outputs = {"x_backprop", "scale_backprop", "offset_backprop", "reserve_space_3",
                                          "reserve_space_4"};

}  // namespace

std::span<const ComposedOp> batch_norm_ops() {
  static constexpr auto ops = std::to_array<ComposedOp>({
      {"BatchNormWithGlobalNormalization", 5, global_normalization},
      {"FusedBatchNorm", 5, fused_batch_norm, norm_outputs},
      {"FusedBatchNormV2", 5, fused_batch_norm, norm_outputs},
      {"FusedBatchNormV3", 5, fused_batch_norm_v3, norm_outputs},
      {"FusedBatchNormGrad", 5, fused_batch_norm_gradient, gradient_outputs},
      {"FusedBatchNormGradV2", 5, fused_batch_norm_gradient, gradient_outputs},
      {"FusedBatchNormGradV3",
       6,
       fused_batch_norm_gradient,
       {"x_backprop", "scale_backprop", "offset_backprop", "reserve_space_4", "reserve_space_5"}},
  });
  return ops;
}

}  // namespace symgrad::detail
