#include "../../autodiff/graph/node_data.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "grouped_sums.hpp"
#include "segment.hpp"
#include "segment_parts.hpp"

namespace symgrad {
namespace detail {
namespace {

Outputs expand_sparse_grad(const Node& node, SegmentScale scale) {
  const Outputs in = node.inputs();
  return sum_groups(in[0], in[2], group_indices(in[1], in[3]), scale);
}

void infer_sparse_grad(InferContext& c) {
  if (known_less(c.scalar(3), 0)) c.fail("dense_output_dim0 must not be negative");
  const Extent rows = Extent::symbol();
  c.set(0, sparse_segment_shape(c, rows));
  c.set(1, {rows});
}

const OpDef& sparse_grad_op(SegmentScale scale) {
  const auto make = [](SegmentScale each) {
    return OpDef{.name = sparse_segment_name(each, "GradV2"),
                 .signature =
                     "grad: T, indices: Tidx, segment_ids: Tsegmentids, dense_output_dim0: int32 -> output: T, "
                     "sorted_unique_indices: Tidx; T: float, Tidx: index, Tsegmentids: index",
                 .infer = infer_sparse_grad,
                 .expand = [each](const Node& node) { return expand_sparse_grad(node, each); },
                 .engine = Engine{.sorted_indices = {.output = 1, .limit = 3}}};
  };
  static const std::array ops = {make(segment_scales[0]), make(segment_scales[1]), make(segment_scales[2])};
  return ops[static_cast<int>(scale)];
}

const OpDef& dense_grad_op(SegmentScale scale) {
  const auto make = [](SegmentScale each) {
    const auto expand = [each](const Node& node) {
      const Outputs rows = apply_op(sparse_grad_op(each), node.inputs());
      return Outputs{unsorted_segment_sum(rows[0], rows[1], node.inputs()[3])};
    };
    return OpDef{.name = sparse_segment_name(each, "Grad"),
                 .signature =
                     "grad: T, indices: Tidx, segment_ids: Tsegmentids, output_dim0: int32 -> output: T; "
                     "T: float, Tidx: index, Tsegmentids: index",
                 .infer = [](InferContext& c) { c.set(0, sparse_segment_shape(c, c.scalar(3))); },
                 .expand = expand};
  };
  static const std::array ops = {make(segment_scales[0]), make(segment_scales[1]), make(segment_scales[2])};
  return ops[static_cast<int>(scale)];
}

SparseSegmentGrad sparse_grad(SegmentScale scale, const Inputs& inputs) {
  const Outputs outputs = apply_op(sparse_grad_op(scale), inputs);
  return {outputs[0], outputs[0], outputs[1]};
}

}  // namespace

Output as_table_rows(const Output& rows) {
  const std::vector<Extent>& known = type_of(rows).values;
  if (!known.empty() && known_less(INT32_MAX, known[0])) {
    fail<ResourceExhausted>("a table has {} rows, but the limit for a sparse gradient is 2^31 - 1", known[0].value());
  }
  return cast<std::int32_t>(rows);
}

void add_sparse_segment_grad_ops(OpTable& ops) {
  for (const SegmentScale scale : segment_scales) {
    ops.add(sparse_grad_op(scale));
    ops.add(dense_grad_op(scale));
  }
}

}  // namespace detail

SparseSegmentGrad sparse_segment_mean_grad_v2(Input grad, Input indices, Input segment_ids, Input dense_output_dim0) {
  return detail::sparse_grad(detail::SegmentScale::mean, {grad, indices, segment_ids, dense_output_dim0});
}

SparseSegmentGrad sparse_segment_sum_grad_v2(Input grad, Input indices, Input segment_ids, Input dense_output_dim0) {
  return detail::sparse_grad(detail::SegmentScale::sum, {grad, indices, segment_ids, dense_output_dim0});
}

SparseSegmentGrad sparse_segment_sqrt_n_grad_v2(Input grad, Input indices, Input segment_ids, Input dense_output_dim0) {
  return detail::sparse_grad(detail::SegmentScale::sqrt_n, {grad, indices, segment_ids, dense_output_dim0});
}

}  // namespace symgrad
