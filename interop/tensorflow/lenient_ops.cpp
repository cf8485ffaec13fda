#include "lenient_ops.hpp"

#include <algorithm>
#include <array>

#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/io/context.hpp"
#include "../../ops/array/pad.hpp"
#include "../../ops/array/slice.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/op_table.hpp"
#include "../../ops/reduce/reduce.hpp"

namespace symgrad::detail {
namespace {

const OpDef& op_of(const PendingNode& node) { return *standard_ops().find(node.def.op()); }

bool ignores_bad_indices(const proto::NodeDef& def) {
  const std::string name = "bad_indices_policy";
  const std::string policy = text_or(def, name, "");
  if (policy.empty() || policy == "DEFAULT" || policy == "ERROR" || policy == "IGNORE") return policy == "IGNORE";
  throw InvalidArgument(fmt::format("the attr \"{}\" must be DEFAULT, ERROR or IGNORE, not {}", name, quote(policy)));
}

/// The coordinates in the last axis of some indices, tested against the shape that they point into.
class TestedIndices {
 public:
  TestedIndices(const Output& indices, const Output& shape) : indices_(indices) {
    const Output limits = cast(slice(shape, {Slice{.stop = indices.shape()[-1]}}), indices.dtype());
    are_good_ = reduce_all(logical_and(indices >= 0, indices < limits), {.axes = {-1}});
  }

  /// With `place` for each that is out of range.
  Output or_else(const Input& place) const { return where(expand_dims(are_good_, -1), indices_, place); }

  /// One slice for each place, with zeros for those that are out of range.
  Output mask(const Output& slices) const {
    Output keeps = are_good_;
    while (keeps.shape().rank() < slices.shape().rank()) keeps = expand_dims(keeps, -1);
    return where(keeps, slices, slices.dtype() == DType::boolean ? Input(false) : Input(0));
  }

 private:
  Output indices_;
  Output are_good_;
};

Output gather_or_zeros(const OpDef& op, const Outputs& in) {
  const TestedIndices indices(in[1], shape_of(in[0]));
  return indices.mask(apply_op(op, {in[0], indices.or_else(0)})[0]);
}

Output scatter_good_terms(const OpDef& op, const Outputs& in) {
  const TestedIndices indices(in[0], in[2]);
  return apply_op(op, {indices.or_else(0), indices.mask(in[1]), in[2]})[0];
}

// Bad updates land in an extra row, which is then cut off.
Output update_good_places(const OpDef& op, const Outputs& in) {
  if (in[1].shape()[-1] == 0) return apply_op(op, in)[0];
  const TestedIndices indices(in[1], shape_of(in[0]));
  std::vector<std::array<std::int64_t, 2>> paddings(in[0].shape().rank());
  paddings[0][1] = 1;
  std::vector<std::int64_t> first_axis(in[1].shape()[-1]);
  first_axis[0] = 1;
  const Output extra_row = cast(dim(in[0], 0) * first_axis, in[1].dtype());
  return slice(apply_op(op, {pad(in[0], paddings), indices.or_else(extra_row), in[2]})[0], {Slice{.stop = -1}});
}

template <Output (*Build)(const OpDef&, const Outputs&)>
NodeData& import_indexing(Importer& importer, PendingNode& node) {
  const OpDef& op = op_of(node);
  if (!importer.at(node, [&] { return ignores_bad_indices(node.def); })) return importer.add(node, op);
  importer.require_inputs(node, op.signature.inputs().size());
  return importer.add_as(node, [&](const Outputs& inputs) {
    check_input_attrs(node.def, op, node.inputs);
    apply_op(op, inputs);  // For its checks of dtypes and shapes.
    return Build(op, inputs);
  });
}

bool certainly_clash(const Extents& a, const Extents& b) {
  for (int back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Extent m = a[a.size() - back];
    const Extent n = b[b.size() - back];
    if (m.is_known() && n.is_known() && m != 1 && n != 1 && m != n) return true;
  }
  return false;
}

// With incompatible_shape_error = false, shapes that do not broadcast give a scalar. A rank cannot depend on the run,
// so a mismatch that only shows at run time stays an error.
NodeData& import_comparison(Importer& importer, PendingNode& node) {
  const OpDef& op = op_of(node);
  importer.require_inputs(node, 2);
  const bool is_lenient = !importer.at(node, [&] { return flag_or(node.def, "incompatible_shape_error", true); });
  const ValueType& a = node.inputs[0].type();
  const ValueType& b = node.inputs[1].type();
  if (!is_lenient || a.dtype != b.dtype || !certainly_clash(a.shape, b.shape)) return importer.add(node, op);
  return importer.add_as(node, [&](const Outputs& /*inputs*/) {
    check_input_attrs(node.def, op, node.inputs);
    return importer.graph().constant(Tensor::scalar(op.name == "NotEqual"));
  });
}

}  // namespace

Adapter find_lenient_adapter(std::string_view op) {
  static const std::map<std::string_view, Adapter> adapters = {
      {"GatherNd", import_indexing<gather_or_zeros>},
      {"ScatterNd", import_indexing<scatter_good_terms>},
      {"TensorScatterUpdate", import_indexing<update_good_places>},
      {"TensorScatterAdd", import_indexing<update_good_places>},
      {"TensorScatterMax", import_indexing<update_good_places>},
      {"TensorScatterMin", import_indexing<update_good_places>},
      {"Equal", import_comparison},
      {"NotEqual", import_comparison}};
  const auto found = adapters.find(op);
  return found == adapters.end() ? nullptr : found->second;
}

}  // namespace symgrad::detail
