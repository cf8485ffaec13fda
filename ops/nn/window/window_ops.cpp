// Convolutions, pools and their gradients. Each op expands into an internal op that has the kernel and takes only NHWC.
#include "window_ops.hpp"

#include <deque>

#include "../../../autodiff/graph/node_data.hpp"
#include "../../array/dims.hpp"
#include "../../array/gather.hpp"
#include "../../array/shape.hpp"
#include "../../elementwise/elementwise.hpp"
#include "../../op_table.hpp"
#include "convolution_rules.hpp"
#include "pool_rules.hpp"
#include "window_kernels.hpp"
#include "winograd_kernels.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;
using Numbers = std::vector<int64_t>;

enum class Family { convolution, depthwise, max_pool, avg_pool };

struct WindowOp {
  const char* name;
  const char* signature;
  Family family;
  /// A letter for each input, which says whose shape it has: the images (x), the filter (w) or the results (y). A
  /// capital letter is an integer vector that holds that shape.
  std::string_view roles;
  char output_role;
  WindowKernel kernel;
  WindowKernel winograd = nullptr;
  DType integers_as = DType::float64;

  bool is_pool() const { return family == Family::max_pool || family == Family::avg_pool; }
};

constexpr std::array<WindowOp, 11> window_ops = {{
    {"Conv2D", "input: T, filter: T -> output: T; T: float|int32", Family::convolution, "xw", 'y', prepare_convolution,
     prepare_winograd},
    {"Conv2DBackpropInput", "input_sizes: int32, filter: T, out_backprop: T -> output: T; T: float|int32",
     Family::convolution, "Xwy", 'x', prepare_convolution_images_grad, prepare_winograd_images_grad},
    {"Conv2DBackpropFilter", "input: T, filter_sizes: int32, out_backprop: T -> output: T; T: float",
     Family::convolution, "xWy", 'w', prepare_convolution_filter_grad, prepare_winograd_filter_grad},
    {"DepthwiseConv2dNative", "input: T, filter: T -> output: T; T: float", Family::depthwise, "xw", 'y',
     prepare_convolution},
    {"DepthwiseConv2dNativeBackpropInput", "input_sizes: int32, filter: T, out_backprop: T -> output: T; T: float",
     Family::depthwise, "Xwy", 'x', prepare_convolution_images_grad},
    {"DepthwiseConv2dNativeBackpropFilter", "input: T, filter_sizes: int32, out_backprop: T -> output: T; T: float",
     Family::depthwise, "xWy", 'w', prepare_convolution_filter_grad},
    {"AvgPool", "value: T -> output: T; T: float", Family::avg_pool, "x", 'y', prepare_avg_pool},
    {"AvgPoolGrad", "orig_input_shape: int32, grad: T -> output: T; T: float", Family::avg_pool, "Xy", 'x',
     prepare_avg_pool_grad},
    {"MaxPool", "input: T -> output: T; T: number", Family::max_pool, "x", 'y', prepare_max_pool, nullptr,
     DType::int64},
    {"MaxPoolGrad", "orig_input: T, orig_output: T, grad: T -> output: T; T: number", Family::max_pool, "xyy", 'x',
     prepare_max_pool_grad},
    {"MaxPoolGradGrad", "orig_input: T, orig_output: T, grad: T -> output: T; T: number", Family::max_pool, "xyx", 'y',
     prepare_max_pool_grad_grad},
}};

/// Where batch, height, width and channels are among the axes.
using AxisOrder = std::array<int, 4>;
constexpr AxisOrder nhwc = {0, 1, 2, 3};
constexpr AxisOrder nchw = {0, 2, 3, 1};

AxisOrder order_of(const NodeContext& c) { return c.attr<std::string>("data_format") == "NCHW" ? nchw : nhwc; }

bool has_attr(const NodeContext& c, std::string_view name) {
  return std::ranges::count(c.node_data().op->attrs, name, &Attr::name) > 0;
}

bool has_taps_last(const NodeContext& c) { return has_attr(c, taps_last_attr) && c.attr<bool>(taps_last_attr); }

Extents in_order(const Extents& shape, const AxisOrder& order) {
  return {shape[order[0]], shape[order[1]], shape[order[2]], shape[order[3]]};
}

/// The attrs along one axis.
struct Slide {
  Slide(const NodeContext& c, int axis)
      : stride(c.attr<Numbers>("strides")[axis]),
        dilation(has_attr(c, "dilations") ? c.attr<Numbers>("dilations")[axis] : 1),
        is_same(c.attr<std::string>("padding") == "SAME") {
    if (c.attr<std::string>("padding") != "EXPLICIT") return;
    before = c.attr<Numbers>("explicit_paddings")[2 * axis];
    after = c.attr<Numbers>("explicit_paddings")[2 * axis + 1];
  }

  Extent span(Extent taps) const { return (taps - 1) * dilation + 1; }

  int64_t stride, dilation;
  bool is_same;
  int64_t before = 0, after = 0;
};

void check_numbers(const InferContext& c, std::string_view name, std::size_t count, int64_t least) {
  const Numbers& numbers = c.attr<Numbers>(name);
  if (numbers.size() != count) c.fail("{} must have {} entries, not {}", name, count, numbers.size());
  for (const int64_t number : numbers) {
    if (number < least || number > INT32_MAX) c.fail("{} must be from {} to 2^31 - 1, not {}", name, least, number);
  }
}

void check_attrs(const InferContext& c, const WindowOp& op) {
  const std::string& format = c.attr<std::string>("data_format");
  const std::string& padding = c.attr<std::string>("padding");
  if (format != "NHWC" && format != "NCHW") c.fail("data_format must be NHWC or NCHW, not \"{}\"", format);
  const bool is_explicit = padding == "EXPLICIT" && has_attr(c, "explicit_paddings");
  if (padding != "SAME" && padding != "VALID" && !is_explicit) c.fail("the padding \"{}\" is not known", padding);
  if (has_attr(c, "explicit_paddings")) check_numbers(c, "explicit_paddings", is_explicit ? 8 : 0, 0);
  const char* other = op.is_pool() ? "ksize" : "dilations";
  check_numbers(c, "strides", 4, 1);
  check_numbers(c, other, 4, 1);
  const AxisOrder order = order_of(c);
  for (const int axis : {order[0], order[3]}) {
    const Slide slide(c, axis);
    const int64_t size = c.attr<Numbers>(other)[axis];
    const bool may_pool = op.family == Family::max_pool && axis == order[3];
    if (slide.stride != size || (size != 1 && !may_pool) || slide.before + slide.after != 0) {
      c.fail("the window must not span, skip or pad the batch or the channels");
    }
  }
}

// How many neighbouring channels one result takes the maximum of.
int64_t pooled_channels(const NodeContext& c) { return c.attr<Numbers>("strides")[order_of(c)[3]]; }

Extent results_along(const InferContext& c, int axis, Extent extent, Extent taps) {
  const Slide slide(c, axis);
  if (known_less(taps, 1)) c.fail("the filter is empty");
  const Extent reach = slide.is_same ? extent + (slide.stride - 1)
                                     : extent + (slide.before + slide.after + slide.stride) - slide.span(taps);
  if (known_less(reach, 1 - slide.stride)) {
    c.fail("a window of {} does not fit an extent of {}", slide.span(taps).value(), extent.value());
  }
  return known_less(reach, 0) ? 0 : slide.stride == 1 ? reach : floor_div(reach, slide.stride);
}

Extent result_channels(const InferContext& c, const WindowOp& op, Extent channels, const Extents& filter) {
  if (op.is_pool()) {
    const int64_t pooled = pooled_channels(c);
    if (channels.is_known() && channels.value() % pooled != 0) c.fail("the window must divide the channels");
    const Numbers& size = c.attr<Numbers>("ksize");
    const Numbers& strides = c.attr<Numbers>("strides");
    if (pooled > 1 && std::ranges::count(size, 1) + std::ranges::count(strides, 1) != 6) {
      c.fail("a window over channels must not span or skip pixels");
    }
    return exact_div(channels, pooled);
  }
  if (op.family == Family::depthwise) {
    return c.same(channels, filter[2], "the channels of the images and of the filter") * filter[3];
  }
  if (!channels.is_known() || !filter[2].is_known()) return filter[3];
  if (filter[2] == 0 || channels == 0 || channels.value() % filter[2].value() != 0) {
    c.fail("the images have {} channels, but the filter takes {}", channels.value(), filter[2].value());
  }
  const int64_t groups = channels.value() / filter[2].value();
  if (filter[3].is_known() && filter[3].value() % groups != 0) {
    c.fail("{} groups of channels cannot share {} output channels", groups, filter[3].value());
  }
  return filter[3];
}

void infer_window(InferContext& c, const WindowOp& op) {
  check_attrs(c, op);
  const auto shape_in_role = [&](const char* role) {
    const auto input = static_cast<int>(op.roles.find_first_of(role));
    const Extents shape = op.roles[input] == role[0] ? c.shape(input) : c.extents(input);
    if (shape.size() != 4)
      c.fail("the {} must have 4 axes, not {}", role[0] == 'x' ? "images" : "filter", shape.size());
    return shape;
  };
  const AxisOrder order = order_of(c);
  const Extents images = shape_in_role("xX");
  Extents filter = op.is_pool() ? Extents() : shape_in_role("wW");
  if (has_taps_last(c) && op.output_role != 'w') filter = in_order(filter, taps_to_front);
  Extents results = images;
  for (const int i : {0, 1}) {
    const int axis = order[i + 1];
    results[axis] = results_along(c, axis, images[axis], op.is_pool() ? c.attr<Numbers>("ksize")[axis] : filter[i]);
  }
  results[order[3]] = result_channels(c, op, images[order[3]], filter);
  for (int i = 0; i < std::ssize(op.roles); ++i) {
    if (op.roles[i] == 'x') c.same(images, c.shape(i), "the shapes of the images and of their gradient");
    if (op.roles[i] == 'y') c.same(results, c.shape(i), "the shapes of the results and of their gradient");
  }
  if (has_taps_last(c)) filter = in_order(filter, taps_to_back);
  c.set(0, op.output_role == 'x' ? images : op.output_role == 'w' ? filter : results);
}

void prepare_window(PrepareContext& c, const WindowOp& op, WindowKernel kernel) {
  const auto shape_in_role = [&](char role) -> const Shape& {
    return op.output_role == role ? c.output_shape(0) : c.shape(static_cast<int>(op.roles.find(role)));
  };
  const Shape& images = shape_in_role('x');
  const Shape& results = shape_in_role('y');
  FilterGroups filter = {.has_taps_last = has_taps_last(c)};
  const auto filter_extent = [&](int axis) {
    return shape_in_role('w')[filter.has_taps_last ? taps_to_front[axis] : axis];
  };
  const auto along = [&](int axis) {
    const Slide slide(c, axis);
    const int64_t taps = op.is_pool() ? c.attr<Numbers>("ksize")[axis] : filter_extent(axis - 1);
    const int64_t lacking = (results[axis] - 1) * slide.stride + slide.span(taps).value() - images[axis];
    const int64_t before = slide.is_same ? std::max<int64_t>(lacking, 0) / 2 : slide.before;
    return WindowAxis{images[axis], results[axis], taps, slide.stride, slide.dilation, before};
  };
  if (!op.is_pool() && images[3] > 0) {
    filter.channels = op.family == Family::depthwise ? 1 : filter_extent(2);
    filter.groups = images[3] / filter.channels;
    filter.results = results[3] / filter.groups;
  }
  kernel(c, {images[0], along(1), along(2), images[3]}, filter);
}

bool window_rows(RowContext& c, const WindowOp& op) {
  for (int i = 0; i < std::ssize(op.roles); ++i) {
    if (op.roles[i] == 'x' || op.roles[i] == 'y') c.split(i);
  }
  if (op.output_role == 'w') c.sum_outputs();
  return true;
}

// True if each tile of a row phase would pack a large filter again, for too few pixels.
bool would_repack_filter(const RowContext& c, const WindowOp& op) {
  constexpr int64_t least_image_pixels = 128;
  if (op.family != Family::convolution || op.output_role == 'w' || c.shape(1)[has_taps_last(c) ? 1 : 2] == 1)
    return false;
  const Extents& results = op.output_role == 'y' ? c.output_shape() : c.shape(2);
  return known_less(most_small_filter_elements, product(c.shape(1))) &&
         known_less(results[1] * results[2], least_image_pixels);
}

// The node's attrs in NHWC order. A pool over channels is run on images of one channel, whose width is the channels.
Attrs attrs_for_kernel(const NodeContext& c) {
  const AxisOrder order = pooled_channels(c) > 1 ? AxisOrder{0, 0, order_of(c)[3], 0} : order_of(c);
  Attrs attrs = c.node_data().attrs;
  std::erase_if(attrs, [](const Attr& attr) { return attr.name == "data_format"; });
  for (Attr& attr : attrs) {
    Numbers* numbers = std::get_if<Numbers>(&attr.value);
    if (numbers == nullptr) continue;
    const Numbers given = *numbers;
    const std::size_t each = given.size() / 4;
    for (std::size_t i = 0; i < given.size(); ++i) (*numbers)[i] = given[order[i / each] * each + i % each];
  }
  return attrs;
}

Outputs expand_window(const Node& node, const WindowOp& op, const OpDef& kernel) {
  const NodeContext c(Handles::node(node));
  const std::vector<int> order = {0, order_of(c)[1], order_of(c)[2], order_of(c)[3]};
  const bool is_nchw = order_of(c) == nchw;
  const DType dtype = node.outputs()[0].dtype();
  Outputs inputs = node.inputs();
  std::vector<Input> pixels;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Output& input = inputs[i];
    if (op.roles[i] == 'X' && is_nchw) input = gather(input, order);
    if (op.roles[i] == 'X' || op.roles[i] == 'W') continue;
    if (!is_float(dtype)) input = cast(input, op.integers_as);
    if (op.roles[i] != 'w' && is_nchw) input = transpose(input, order);
    if (pooled_channels(c) == 1) continue;
    pixels = dims_of(input, 0, 3);
    input = reshape(input, {pixels[0], product_of({pixels[1], pixels[2]}), dims_of(input, 3)[0], 1});
  }
  Output result = apply_op(kernel, inputs, attrs_for_kernel(c))[0];
  if (!pixels.empty()) result = reshape(result, {pixels[0], pixels[1], pixels[2], dims_of(result, 2)[0]});
  if (op.output_role != 'w' && is_nchw) result = transpose(result, {0, 3, 1, 2});
  return {result.dtype() == dtype ? result : cast(result, dtype)};
}

Attrs attrs_of(const WindowOp& op) {
  Attrs attrs = {required_attr<Numbers>("strides"), required_attr<std::string>("padding"),
                 Attr{"data_format", std::string("NHWC")},
                 op.is_pool() ? required_attr<Numbers>("ksize") : Attr{"dilations", Numbers(4, 1)}};
  if (op.family != Family::avg_pool) attrs.push_back({"explicit_paddings", Numbers()});
  if (op.family == Family::convolution) attrs.push_back({"use_cudnn_on_gpu", true});
  return attrs;
}

const OpDef& window_kernel_op(std::string_view name);

std::optional<Output> before_reader_of_max_pool_grad(const Node& grad, const Node& reader) {
  return before_max_pool_grad(grad, reader, window_kernel_op("MaxPool"));
}

/// An op, the NHWC kernel op into which it expands, and the Winograd op that may replace that.
struct WindowOpDefs {
  explicit WindowOpDefs(const WindowOp& op)
      : outer{op.name, op.signature, attrs_of(op), [&op](InferContext& c) { infer_window(c, op); }},
        kernel(outer),
        winograd(outer) {
    outer.expand = [&op, this](const Node& node) { return expand_window(node, op, kernel); };
    kernel.name += "Kernel";
    kernel.engine = Engine{.never_fails = true};
    kernel.prepare = [&op](PrepareContext& c) { prepare_window(c, op, op.kernel); };
    kernel.rows = [&op](RowContext& c) { return !would_repack_filter(c, op) && window_rows(c, op); };
    if (op.family == Family::max_pool && op.output_role == 'x')
      kernel.engine = Engine{.before_reader = before_reader_of_max_pool_grad, .never_fails = true};
    if (op.winograd == nullptr) return;
    kernel.attrs.push_back({std::string(taps_last_attr), false});
    winograd = kernel;
    if (op.output_role == 'w') kernel.engine = Engine{.transposed = transposed_filter_grad, .never_fails = true};
    winograd.rows = [&op](RowContext& c) { return window_rows(c, op); };
    winograd.name = "Winograd" + outer.name;
    std::string signature = op.signature;
    if (op.output_role != 'w') signature.insert(signature.find(" ->"), ", planes: T");
    winograd.signature = signature.c_str();
    winograd.prepare = [&op](PrepareContext& c) { prepare_window(c, op, op.winograd); };
    kernel.simplify = [&op, this](const SimplifyContext& c) {
      return simplify_convolution(c.node, op.output_role, winograd);
    };
  }

  OpDef outer, kernel, winograd;
};

const std::deque<WindowOpDefs>& all_defs() {
  static const std::deque<WindowOpDefs> defs(window_ops.begin(), window_ops.end());
  return defs;
}

const WindowOpDefs& defs_named(std::string_view name) {
  return all_defs().at(std::ranges::find(window_ops, name, &WindowOp::name) - window_ops.begin());
}

const OpDef& window_kernel_op(std::string_view name) { return defs_named(name).kernel; }

}  // namespace

const OpDef& window_op(std::string_view name) { return defs_named(name).outer; }

void add_window_ops(OpTable& ops) {
  for (const WindowOpDefs& defs : all_defs()) ops.add(defs.outer);
}

}  // namespace symgrad::detail
