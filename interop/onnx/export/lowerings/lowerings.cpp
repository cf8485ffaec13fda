#include "lowerings.hpp"

#include <unordered_map>

#include "../../../../ops/array/dims.hpp"
#include "../../../../ops/array/shape.hpp"
#include "../../../../ops/elementwise/elementwise.hpp"

namespace symgrad::detail::onnx_export {

Call::Call(const Node& copy) : node(copy), in(copy.inputs()), out(copy.outputs()[0]) {}

Output Call::onnx(std::string_view type, const Outputs& inputs, const Attrs& attributes) const {
  return onnx_like(out, type, inputs, attributes);
}

Output Call::onnx(std::string_view type) const { return onnx(type, in); }

Output Call::expanded() const { return node.op().expand(node)[0]; }

Outputs Call::on_int32() const {
  const DType narrow = in[node.op().engine->map ? in.size() - 1 : 0].dtype();
  Outputs wide = in;
  for (int i = 0; i < std::ssize(in); ++i) {
    const bool is_fixed = node.op().signature.input_at(i, static_cast<int>(in.size())).variable.empty();
    if (in[i].dtype() == narrow && !is_fixed) wide[i] = cast<std::int32_t>(in[i]);
  }
  Outputs results = apply_op(node.op(), wide, Handles::node(node).attrs);
  results[0] = cast(results[0], out.dtype());
  return results;
}

int Call::axis(int input, int rank) const { return fixed_axes(in[input], rank).at(0); }

Output Call::ints(const Numbers& numbers) const { return node.graph().constant(numbers); }

Outputs Lowering::operator()(const Call& c) const {
  return several_ != nullptr ? several_(c) : Outputs{one_ != nullptr ? one_(c) : c.onnx(type_)};
}

const Lowering* find_lowering(std::string_view op) {
  static const auto all = [] {
    std::unordered_map<std::string_view, const Lowering*> found;
    for (const auto table : {
             arithmetic_lowerings,
             array_lowerings,
             control_lowerings,
             function_lowerings,
             indexing_lowerings,
             matrix_lowerings,
             network_lowerings,
             random_lowerings,
             reduction_lowerings,
             segment_lowerings,
             sparse_tensor_lowerings,
             window_lowerings,
         }) {
      for (const NamedLowering& entry : table()) found.emplace(entry.op, &entry.lowering);
    }
    return found;
  }();
  const auto found = all.find(op);
  return found == all.end() ? nullptr : found->second;
}

Output as_int64(const Output& x) { return x.dtype() == DType::int64 ? x : cast<std::int64_t>(x); }

int rank_of(const Output& x) { return type_of(x).shape.size(); }

bool is_narrow(const Output& x) { return !is_signed_dtype(x.dtype()); }

std::optional<std::int64_t> known_element(const Output& x, int index) {
  const std::vector<Extent>& values = type_of(x).values;
  return index < std::ssize(values) && values[index].is_known() ? std::optional(values[index].value()) : std::nullopt;
}

Output kept_from_fusion(const Output& x) { return x.dtype() == DType::float64 ? onnx_like(x, "Sum", {x}) : x; }

Output zeros_of(const Output& like, const std::vector<Input>& shape) {
  return broadcast_to(cast(like.graph().constant(0), like.dtype()), shape);
}

}  // namespace symgrad::detail::onnx_export
