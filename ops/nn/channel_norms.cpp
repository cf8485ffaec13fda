#include "channel_norms.hpp"

#include <cmath>
#include <functional>
#include <numeric>

#include "../../autodiff/graph/body.hpp"
#include "../array/dims.hpp"
#include "../elementwise/check.hpp"
#include "../elementwise/elementwise.hpp"
#include "../elementwise/short_floats.hpp"

namespace symgrad::detail {
namespace {

// The operands of one call, checked. 16-bit floats are widened, and only the output is rounded.
class ChannelNorm {
 public:
  ChannelNorm(std::string_view function, const Input& x, const Input& gain, const Input& bias, double epsilon)
      : function_(function), given_(x.output()), x_(widened(given_)), epsilon_(epsilon) {
    if (!is_float(x_.dtype()) || x_.shape().rank() < 2)
      fail("{} needs floats in the layout [batch, ..., channels], not {}", function, to_string(given_));
    if (!(epsilon >= 0 && std::isfinite(epsilon)))
      fail("{}: epsilon must be finite and 0 or more, not {}", function, epsilon);
    gain_ = for_each_channel("gain", gain);
    bias_ = for_each_channel("bias", bias);
  }

  Output with_moments(const Input& mean, const Input& variance) const {
    const Output distance = x_ - for_each_channel("mean", mean);
    return cast(distance * factor(for_each_channel("variance", variance)) + bias_, given_.dtype());
  }

  // The mean of each channel, over the other axes from `first` on. It broadcasts against the input.
  Output channel_means(const Output& terms, int first) const {
    std::vector<int> axes(x_.shape().rank() - 1 - first);
    std::iota(axes.begin(), axes.end(), first);
    return reduce_mean(terms, {.axes = axes, .keep_dims = first > 0});
  }

  // Normalises with the moments that `mean_of` takes. After subtracting a first estimate of the mean, the residuals
  // have a tiny mean, so their mean square gives the variance without cancellation. The input is read three times, and
  // twice more by the gradient.
  BatchNormalized with_means(const std::function<Output(const Output&)>& mean_of) const {
    const Output rough = stop_gradient(mean_of(x_));
    const Output distance = x_ - rough;
    const Output rest = mean_of(distance);
    const Output variance = maximum(mean_of(square(distance)) - square(rest), 0);
    const Output scale = factor(variance);
    const Output output = cast(distance * scale + (bias_ - rest * scale), given_.dtype());
    return {output, {where(is_inf(rough), rough, rough + rest), variance}};
  }

 private:
  Output factor(const Output& variance) const { return gain_ * rsqrt(variance + epsilon_); }

  Output for_each_channel(std::string_view name, const Input& given) const {
    const Output value = widened_like(given, given_);
    if (value.dtype() != x_.dtype() || (value.shape().rank() > 0 && !may_be_equal(value.shape(), {x_.shape()[-1]}))) {
      fail("{}: the {} must have the dtype of {}, and one element for each channel, but is {}", function_, name,
           to_string(given_), to_string(value));
    }
    if (value.shape().rank() == 0) return value;
    return with_checked_shape(value, {dim(x_, -1)}, fmt::format("the shapes of the {} and of the channels", name));
  }

  std::string_view function_;
  Output given_, x_, gain_, bias_;
  double epsilon_;
};

}  // namespace

Output normalized_in_groups(const Input& x, std::int64_t groups, const Input& gain, const Input& bias, double epsilon) {
  const ChannelNorm norm("group_norm", x, gain, bias, epsilon);
  const Output value = x.output();
  if (groups < 1 || (value.shape()[-1] != any && value.shape()[-1] % groups != 0))
    fail("group_norm cannot cut the channels of {} into {} equal groups", to_string(value), groups);
  const Output grouped =
      ShapeInput({dim(value, 0), groups, floor_div(dim(value, -1), groups)}).output_in(value.graph());
  const auto group_means = [&](const Output& terms) {
    const Output channels = norm.channel_means(terms, 1);
    const Output means = reduce_mean(reshape(channels, grouped), {.axes = {2}, .keep_dims = true});
    return reshape(broadcast_to(means, grouped), dims_of(channels));
  };
  return norm.with_means(group_means).output;
}

Output normalized_in_instances(const Input& x, const Input& gain, const Input& bias, double epsilon) {
  const ChannelNorm norm("instance_norm", x, gain, bias, epsilon);
  return norm.with_means([&](const Output& terms) { return norm.channel_means(terms, 1); }).output;
}

BatchNormalized normalized_in_batch(const Input& x, const Input& gain, const Input& bias, double epsilon) {
  const ChannelNorm norm("batch_norm", x, gain, bias, epsilon);
  return norm.with_means([&](const Output& terms) { return norm.channel_means(terms, 0); });
}

Output normalized_with(const Input& x, const Input& gain, const Input& bias, const Input& mean, const Input& variance,
                       double epsilon) {
  return ChannelNorm("batch_norm", x, gain, bias, epsilon).with_moments(mean, variance);
}

}  // namespace symgrad::detail
