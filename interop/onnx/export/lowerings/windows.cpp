// TensorFlow's convolutions and pools, whose operands are turned into ONNX's layout and back.
#include <algorithm>

#include "../../../../ops/array/gather.hpp"
#include "../../../../ops/array/moved_axes.hpp"
#include "../../../../ops/array/shape.hpp"
#include "sliding.hpp"

namespace symgrad::detail::onnx_export {
namespace {

/// A node of one of those ops. It is given the shapes of the images and, for a convolution, of the filter.
class WindowCall {
 public:
  WindowCall(const Call& c, const Output& images, const std::optional<Output>& filter = {})
      : c_(c), filter_shape_(filter), rank_(static_cast<int>(images.shape()[0])) {
    const auto extent = [&](int axis) { return gather(as_int64(images), axis); };
    channel_axis_ = c.node.attr<std::string>("data_format").starts_with("NC") ? 1 : rank_ - 1;
    const auto padding = c.node.attr<std::string>("padding");
    const auto strides = c.node.attr<Numbers>("strides");
    const Numbers pads =
        padding == "EXPLICIT" ? c.node.attr<Numbers>("explicit_paddings") : Numbers(2 * strides.size());
    // A pool over the channels treats them as a spatial axis of one-channel images.
    slides_channels_ = strides[channel_axis_] > 1;
    window = {extent(0), slides_channels_ ? c.node.graph().constant(std::int64_t{1}) : extent(channel_axis_), {}};
    for (int place = slides_channels_ ? 1 : 2; place < rank_; ++place) {
      const int axis = place == 1 ? channel_axis_ : channel_axis_ == 1 ? place : place - 1;
      const Output taps =
          filter ? filter_extent(place - 2) : c.node.graph().constant(c.node.attr<Numbers>("ksize")[axis]);
      const std::int64_t dilation = filter ? c.node.attr<Numbers>("dilations")[axis] : 1;
      const auto pair = pads.begin() + 2 * std::ptrdiff_t{axis};
      window.axes.emplace_back(extent(axis), taps, strides[axis], dilation, pair[0], pair[1]);
      if (padding == "SAME") window.axes.back().pad_to_same();
    }
  }

  Output images(int input) const {
    const Output moved = moved_axis(c_.in[input], channel_axis_, 1);
    return slides_channels_ ? expand_dims(moved, 1) : moved;
  }
  Output as_images(const Output& x) const {
    return moved_axis(slides_channels_ ? squeeze(x, {1}) : x, 1, channel_axis_);
  }

  Output filter(bool is_depthwise) const {
    const Output& given = c_.in[1];
    const Output grouped = is_depthwise ? expand_dims(with_axes_joined(given, rank_ - 2), rank_ - 2) : given;
    return moved_axis(moved_axis(grouped, rank_ - 1, 0), rank_ - 1, 1);
  }
  Output as_filter(const Output& x) const {
    return reshape(moved_axis(moved_axis(x, 1, rank_ - 1), 0, rank_ - 1), *filter_shape_);
  }
  Output filter_extent(int axis) const { return gather(as_int64(*filter_shape_), axis); }
  Output group_channels(bool is_depthwise) const {
    return is_depthwise ? c_.node.graph().constant(std::int64_t{1}) : filter_extent(rank_ - 2);
  }

  Sliding window;

 private:
  // Unlike `with_axis_moved` it is always a transpose, which can cancel with the next.
  static Output moved_axis(const Output& x, int from, int to) {
    std::vector<int> order;
    for (int axis = 0; axis < rank_of(x); ++axis) {
      if (axis != from) order.push_back(axis);
    }
    order.insert(order.begin() + to, from);
    return transpose(x, order);
  }

  const Call& c_;
  std::optional<Output> filter_shape_;
  int rank_;
  int channel_axis_ = 0;
  bool slides_channels_ = false;
};

Output lower_convolution(const Call& c, bool is_depthwise) {
  const WindowCall w(c, shape_of(c.in[0]), shape_of(c.in[1]));
  return w.as_images(convolve(w.window, w.images(0), w.filter(is_depthwise)));
}

Output lower_images_grad(const Call& c, bool is_depthwise) {
  const WindowCall w(c, c.in[0], shape_of(c.in[1]));
  return w.as_images(convolve_images_grad(w.window, w.filter(is_depthwise), w.images(2)));
}

Output lower_filter_grad(const Call& c, bool is_depthwise) {
  const WindowCall w(c, shape_of(c.in[0]), c.in[1]);
  return w.as_filter(convolve_filter_grad(w.window, w.images(0), w.images(2), w.group_channels(is_depthwise)));
}

template <Output (*Pool)(const Sliding&, const Output&)>
Output lower_pool(const Call& c) {
  const WindowCall w(c, shape_of(c.in[0]));
  return w.as_images(Pool(w.window, w.images(0)));
}

template <Output (*Route)(const Sliding&, const Output&, const Output&)>
Output lower_at_maxima(const Call& c) {
  const WindowCall w(c, shape_of(c.in[0]));
  return w.as_images(Route(w.window, w.images(0), w.images(2)));
}

Output lower_avg_pool_grad(const Call& c) {
  const WindowCall w(c, c.in[0]);
  return w.as_images(spread_means(w.window, w.images(1)));
}

}  // namespace

std::span<const NamedLowering> window_lowerings() {
  using C = const Call&;
  static const NamedLowering table[] = {
      {"Conv2D", +[](C c) { return lower_convolution(c, false); }},
      {"Conv2DBackpropInput", +[](C c) { return lower_images_grad(c, false); }},
      {"Conv2DBackpropFilter", +[](C c) { return lower_filter_grad(c, false); }},
      {"DepthwiseConv2dNative", +[](C c) { return lower_convolution(c, true); }},
      {"DepthwiseConv2dNativeBackpropInput", +[](C c) { return lower_images_grad(c, true); }},
      {"DepthwiseConv2dNativeBackpropFilter", +[](C c) { return lower_filter_grad(c, true); }},
      {"MaxPool", lower_pool<pool_maxima>},
      {"MaxPoolGrad", lower_at_maxima<route_to_maxima>},
      {"MaxPoolGradGrad", lower_at_maxima<take_at_maxima>},
      {"AvgPool", lower_pool<pool_means>},
      {"AvgPoolGrad", lower_avg_pool_grad}};
  return table;
}

}  // namespace symgrad::detail::onnx_export
