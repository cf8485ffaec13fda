// TensorFlow's 3-D convolutions and pools, and MaxPoolV2. They are built from the 2-D ops, and their backward ops as
// gradients of those.
#include "window_import.hpp"

#include <algorithm>

#include "../../autodiff/graph/reliance.hpp"
#include "../../autodiff/io/context.hpp"
#include "../../gradients/gradients.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/nn/window/sliding.hpp"
#include "../../ops/nn/window/window_ops.hpp"

namespace symgrad::detail {
namespace {

using WindowNumbers = std::vector<std::int64_t>;

std::string padding_of(const proto::NodeDef& def) {
  return std::string(require_attr(def, "padding", proto::AttrValue::kS).s());
}

/// The window of a node on volumes.
class VolumeWindow {
 public:
  explicit VolumeWindow(const proto::NodeDef& def) : def_(def) {
    const std::string format = text_or(def, "data_format", "NDHWC");
    const std::string padding = padding_of(def);
    if (format != "NDHWC" && format != "NCDHW") fail("data_format must be NDHWC or NCDHW, not {}", quote(format));
    if (padding != "SAME" && padding != "VALID") fail("the padding {} is not known", quote(padding));
    has_channels_first_ = format == "NCDHW";
    sliding_ = {std::vector<SlidingAxis>(3), padding == "SAME" ? SamePadding::odd_after : SamePadding::none};
    read("strides", &SlidingAxis::stride);
    if (def.op().find("Pool") != std::string::npos) read("ksize", &SlidingAxis::size);
    if (def.attr().contains("dilations")) read("dilations", &SlidingAxis::dilation);
  }

  Output convolved(const Output& x, const Output& filter) const {
    return from_channels_last(convolve(to_channels_last(x), filter, sliding_));
  }
  Output largest(const Output& x) const { return from_channels_last(window_max(to_channels_last(x), sliding_)); }
  Output mean(const Output& x) const { return from_channels_last(window_mean(to_channels_last(x), sliding_)); }

 private:
  void read(const std::string& name, std::int64_t SlidingAxis::* field) {
    const auto& numbers = require_attr(def_, name, proto::AttrValue::kList).list().i();
    if (numbers.size() != 5) fail("{} must have 5 entries, not {}", name, numbers.size());
    if (numbers[0] != 1 || numbers[has_channels_first_ ? 1 : 4] != 1) {
      fail("the window must not span or skip the batch or the channels");
    }
    for (int i = 0; i < 3; ++i) sliding_.axes[i].*field = numbers[i + (has_channels_first_ ? 2 : 1)];
  }
  Output to_channels_last(const Output& x) const { return has_channels_first_ ? transpose(x, {0, 2, 3, 4, 1}) : x; }
  Output from_channels_last(const Output& y) const { return has_channels_first_ ? transpose(y, {0, 4, 1, 2, 3}) : y; }

  const proto::NodeDef& def_;
  Sliding sliding_;
  bool has_channels_first_;
};

// The vector-Jacobian product of `function` at `point`. The Identity excludes other paths from `point`.
Output pulled_back(const std::function<Output(const Output&)>& function, const Output& point, const Output& seed) {
  const Output x = identity(point);
  return gradients(function(x), {x}, {.seed = seed})[0];
}

// Applies the transpose of a linear function to `seed`. `shape` is that of the function's operand.
Output transposed_on(const std::function<Output(const Output&)>& function, const Output& shape, const Output& seed) {
  return pulled_back(function, fill(shape, Input(0).output_like(seed)), seed);
}

Output routed_to_max(const VolumeWindow& w, const Output& volumes, const Output& seed) {
  return pulled_back([&](const Output& x) { return w.largest(x); }, volumes, seed);
}

struct VolumeOp {
  std::string_view name;
  std::size_t inputs;
  Output (*build)(const VolumeWindow& w, const Outputs& in);
};

constexpr VolumeOp volume_ops[] = {
    {"Conv3D", 2, [](const VolumeWindow& w, const Outputs& in) { return w.convolved(in[0], in[1]); }},
    {"Conv3DBackpropInputV2", 3,
     [](const VolumeWindow& w, const Outputs& in) {
       return transposed_on([&](const Output& x) { return w.convolved(x, in[1]); }, in[0], in[2]);
     }},
    {"Conv3DBackpropFilterV2", 3,
     [](const VolumeWindow& w, const Outputs& in) {
       return transposed_on([&](const Output& filter) { return w.convolved(in[0], filter); }, in[1], in[2]);
     }},
    {"AvgPool3D", 1, [](const VolumeWindow& w, const Outputs& in) { return w.mean(in[0]); }},
    {"AvgPool3DGrad", 2,
     [](const VolumeWindow& w, const Outputs& in) {
       return transposed_on([&](const Output& x) { return w.mean(x); }, in[0], in[1]);
     }},
    {"MaxPool3D", 1, [](const VolumeWindow& w, const Outputs& in) { return w.largest(in[0]); }},
    {"MaxPool3DGrad", 3, [](const VolumeWindow& w, const Outputs& in) { return routed_to_max(w, in[0], in[2]); }},
    {"MaxPool3DGradGrad", 3, [](const VolumeWindow& w, const Outputs& in) {
       return transposed_on([&](const Output& seed) { return routed_to_max(w, in[0], seed); }, shape_of(in[1]), in[2]);
     }}};

NodeData& import_volume_op(Importer& importer, PendingNode& node) {
  const VolumeOp& op = *std::ranges::find(volume_ops, node.def.op(), &VolumeOp::name);
  importer.require_inputs(node, op.inputs);
  return importer.add_as(node, [&](const Outputs& inputs) { return op.build(VolumeWindow(node.def), inputs); });
}

WindowNumbers known_window_numbers(Value vector, const char* name) {
  WindowNumbers numbers;
  for (const Extent number : vector.type().values) numbers.push_back(number.value());
  if (numbers.empty() || !std::ranges::all_of(vector.type().values, &Extent::is_known)) {
    fail("{} must be integers that are known before the run", name);
  }
  rely_on_elements(vector);
  return numbers;
}

// It is the op without "V2", whose attrs ksize and strides are its last two inputs.
NodeData& import_pool_with_inputs(Importer& importer, PendingNode& node) {
  const std::string_view name = node.def.op();
  const OpDef& op = window_op(name.substr(0, name.size() - 2));
  const std::size_t count = op.signature.inputs().size();
  importer.require_inputs(node, count + 2);
  const Attrs attrs = importer.at(node, [&] {
    return Attrs{{"ksize", known_window_numbers(node.inputs[count], "ksize")},
                 {"strides", known_window_numbers(node.inputs[count + 1], "strides")},
                 {"padding", padding_of(node.def)},
                 {"data_format", text_or(node.def, "data_format", "NHWC")}};
  });
  return importer.add_as(node, [&](Outputs inputs) {
    inputs.resize(count);
    return apply_op(op, inputs, attrs)[0];
  });
}

}  // namespace

Adapter find_window_adapter(std::string_view op) {
  if (op == "MaxPoolV2" || op == "MaxPoolGradV2" || op == "MaxPoolGradGradV2") return import_pool_with_inputs;
  return std::ranges::count(volume_ops, op, &VolumeOp::name) > 0 ? import_volume_op : nullptr;
}

}  // namespace symgrad::detail
