#include "convolution_rules.hpp"

#include "../../../autodiff/cpu/costs.hpp"
#include "../../array/dims.hpp"
#include "../../array/slice.hpp"
#include "../../array/views.hpp"
#include "../../elementwise/elementwise.hpp"
#include "../../linalg/matmul.hpp"
#include "window_ops.hpp"
#include "winograd.hpp"
#include "winograd_kernels.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;
using Numbers = std::vector<int64_t>;

struct ConvolutionNode {
  ConvolutionNode(const Node& node, char output_role)
      : node(node),
        output_role(output_role),
        x(in_role('x', 0)),
        w(in_role('w', 1)),
        y(in_role('y', 2)),
        filter(w.shape()) {}

  Output in_role(char role, int input) const { return output_role == role ? node.outputs()[0] : node.inputs()[input]; }
  bool has_only_ones(const char* attr) const { return node.attr<Numbers>(attr) == Numbers(4, 1); }
  bool has_one_group_and_no_stride() const { return x.shape()[3] == filter[2] && has_only_ones("strides"); }
  /// True if the filter is a transpose of one in the layout of `taps_last_attr`.
  bool has_taps_last() const {
    const std::optional<std::vector<int>> permutation = permutation_of(Handles::value(w));
    return permutation && std::ranges::equal(*permutation, taps_to_front);
  }

  Node node;
  char output_role;
  Output x, w, y;
  Shape filter;
};

// Reshapes images or results to [pixels, channels].
Output as_matrix(const Output& images) {
  return reshape(images, {product_of(dims_of(images, 0, 3)), images.shape()[3]});
}

// True if, as a matrix product, it would join a row phase and read a large filter again for each tile, which may be one
// image of a few pixels.
bool would_reread_filter(const ConvolutionNode& c) {
  constexpr int64_t least_image_pixels = 32;  // Lower than a convolution's bound, since that also repacks the filter.
  const Shape y = c.y.shape();
  const int64_t pixels = Shape{y[1], y[2]}.elements();
  return c.output_role != 'w' && pixels != any && pixels < least_image_pixels &&
         c.filter.elements() > most_small_filter_elements &&
         c.filter.elements() * size_of(c.w.dtype()) <= costs::most_shared_operand_bytes;
}

// A 1x1 convolution becomes a matrix product, whose filter is packed once and whose update can be an epilogue. With
// strides, the images' gradient would need another pass to scatter it, so that stays a convolution.
std::optional<Output> as_product(const ConvolutionNode& c) {
  const bool is_pointwise = c.filter[0] == 1 && c.filter[1] == 1 && c.x.shape()[3] == c.filter[2];
  const Numbers& margins = c.node.attr<Numbers>("explicit_paddings");
  if (!is_pointwise || c.y.shape()[3] != c.filter[3] || margins != Numbers(margins.size())) return {};
  const Numbers& strides = c.node.attr<Numbers>("strides");
  if ((c.output_role == 'x' && !c.has_only_ones("strides")) || would_reread_filter(c)) return {};
  const auto visited = [&] {
    return c.has_only_ones("strides") ? c.x
                                      : slice(c.x, {Slice{}, Slice{.step = strides[1]}, Slice{.step = strides[2]}});
  };
  if (c.output_role == 'w')
    return reshape(matmul(as_matrix(visited()), as_matrix(c.y), {.transpose_a = true}), c.filter);
  const Output matrix = c.has_taps_last() ? reshape(c.w.node().inputs()[0], {c.filter[3], c.filter[2]})
                                          : reshape(c.w, {c.filter[2], c.filter[3]});
  if (c.output_role == 'y') return matmul(visited(), matrix, {.transpose_b = c.has_taps_last()});
  return reshape(matmul(as_matrix(c.y), matrix, {.transpose_b = !c.has_taps_last()}), c.node.inputs()[0]);
}

std::optional<Output> with_winograd(const ConvolutionNode& c, const OpDef& winograd) {
  constexpr int64_t many_channels = 96;  // Transforming such a filter does not pay for a few pixels.
  constexpr int64_t assumed_batch = 16;
  const int64_t channels = std::min(c.filter[2], c.filter[3]);
  if (c.filter[0] != 3 || c.filter[1] != 3 || channels < least_winograd_channels) return {};
  if (!c.has_one_group_and_no_stride() || !c.has_only_ones("dilations")) return {};
  const Shape y = c.y.shape();
  const int64_t pixels = Shape{y[0] == any ? assumed_batch : y[0], y[1], y[2]}.elements();
  if (channels >= many_channels && pixels != any && pixels < 2 * channels) return {};
  Outputs inputs = c.node.inputs();
  if (c.output_role != 'w') inputs.push_back(winograd_filter(c.w, c.output_role == 'x'));
  return apply_op(winograd, inputs, Handles::node(c.node).attrs)[0];
}

// A few output channels would leave most lanes empty. With stride 1, the convolution equals a transposed convolution
// with the filter flipped and its channel axes swapped, whose kernels fill their lanes with taps.
std::optional<Output> with_few_results_as_channels(const ConvolutionNode& c) {
  constexpr int64_t most_results = 6;
  if (c.output_role == 'x' || !c.has_one_group_and_no_stride() || c.filter[0] * c.filter[1] < 4) return {};
  if (c.filter[2] < 16 || c.filter[3] > most_results) return {};
  const std::string& padding = c.node.attr<std::string>("padding");
  const Numbers& dilations = c.node.attr<Numbers>("dilations");
  Numbers margins = padding == "EXPLICIT" ? c.node.attr<Numbers>("explicit_paddings") : Numbers(8);
  std::vector<Input> extents = dims_of(c.x);
  extents[3] = c.filter[3];
  for (const int axis : {1, 2}) {
    const int64_t reach = (c.filter[axis - 1] - 1) * dilations[axis];
    const int64_t before = padding == "SAME" ? reach / 2 : margins[2 * axis];
    const int64_t after = padding == "SAME" ? reach - before : margins[2 * axis + 1];
    const int64_t growth = before + after - reach;
    // An image smaller than the window gives an empty result, whose extent the transposed form would get wrong.
    if (std::max(before, after) > reach || reach > INT32_MAX) return {};
    if (growth < 0 && c.x.shape()[axis] <= -growth) return {};
    margins[2 * axis] = reach - before;
    margins[2 * axis + 1] = reach - after;
    if (growth != 0) extents[axis] = dim(c.x, axis) + growth;
  }
  const Attrs attrs = {{"strides", Numbers(4, 1)},
                       {"padding", std::string("EXPLICIT")},
                       {"dilations", dilations},
                       {"explicit_paddings", margins}};
  const auto flipped = [](const Output& filter) { return reverse(transpose(filter, {0, 1, 3, 2}), {0, 1}); };
  if (c.output_role == 'w') extents = {c.filter[0], c.filter[1], c.filter[3], c.filter[2]};
  const Output sizes = cast<std::int32_t>(ShapeInput(extents).output_in(c.x.graph()));
  if (c.output_role == 'w') return flipped(apply_op(window_op("Conv2DBackpropFilter"), {c.y, sizes, c.x}, attrs)[0]);
  return apply_op(window_op("Conv2DBackpropInput"), {sizes, flipped(c.w), c.x}, attrs)[0];
}

// Rebuilds the node on `inputs` with `taps_last_attr` set, if its kernel can take that layout.
std::optional<Output> with_taps_last(const ConvolutionNode& c, const Outputs& inputs) {
  const int64_t channels = c.x.shape()[3];
  if (c.node.attr<bool>(taps_last_attr) || c.filter.elements() <= 0 || channels <= 0) return {};
  const int64_t groups = channels / c.filter[2];
  if (!FilterGroups{groups, c.filter[2], c.filter[3] / groups}.suits_direct()) return {};
  Attrs attrs = Handles::node(c.node).attrs;
  attrs.push_back({std::string(taps_last_attr), true});
  return apply_op(c.node.op(), inputs, attrs)[0];
}

std::optional<Output> without_filter_transpose(const ConvolutionNode& c) {
  if (!c.has_taps_last()) return {};
  Outputs inputs = c.node.inputs();
  inputs[1] = c.w.node().inputs()[0];
  return with_taps_last(c, inputs);
}

}  // namespace

std::optional<Outputs> simplify_convolution(const Node& node, char output_role, const OpDef& winograd) {
  const ConvolutionNode c(node, output_role);
  if (node.attr<bool>(taps_last_attr) || c.filter.elements() <= 0) return {};
  std::optional<Output> faster = as_product(c);
  if (!faster) faster = with_winograd(c, winograd);
  if (!faster) faster = with_few_results_as_channels(c);
  if (!faster) faster = without_filter_transpose(c);
  return faster ? std::optional(Outputs{*faster}) : std::nullopt;
}

std::optional<Output> transposed_filter_grad(const Node& node, const std::vector<int>& permutation) {
  return std::ranges::equal(permutation, taps_to_back) ? with_taps_last({node, 'w'}, node.inputs()) : std::nullopt;
}

}  // namespace symgrad::detail
