#include <cmath>
#include <cstring>

#include "../../autodiff/cpu/dispatch.hpp"
#include "../op_table.hpp"
#include "group_indices.hpp"
#include "segment.hpp"
#include "segment_parts.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

// Checks the ids, and gives each entry, in the order of its group, its row of the gradient and that row its weight.
template <class T, class Id>
void list_sources(const Task& task, int64_t count, int64_t segments, SegmentScale scale, int64_t* sources,
                  double* sizes) {
  const Id* ids = task.input<Id>(1);
  const auto* order = task.input<int64_t>(2);
  for (int64_t i = 0; i < count; ++i) {
    if (ids[i] < 0 || ids[i] >= segments) task.fail("segment_ids[{}] = {} is not in [0, {})", i, ids[i], segments);
    sources[i] = ids[order[i]];
  }
  if (scale == SegmentScale::sum) return;
  std::fill_n(sizes, segments, 0);
  for (int64_t i = 0; i < count; ++i) ++sizes[sources[i]];
  for (int64_t s = 0; s < segments; ++s) {  // The weights take the place of the sizes.
    const auto weight = static_cast<T>(1 / (scale == SegmentScale::mean ? sizes[s] : std::sqrt(sizes[s])));
    std::memcpy(reinterpret_cast<std::byte*>(sizes) + s * sizeof(T), &weight, sizeof(T));
  }
}

void prepare_grouped_sums(PrepareContext& c) {
  const auto scale = static_cast<SegmentScale>(c.attr<int>("scale"));
  const int64_t count = c.shape(1)[0];
  const int64_t segments = c.shape(0)[0];
  const int64_t width = product(c.shape(0), 1, c.shape(0).rank());
  const int64_t index_bytes = byte_size(c.dtype(4), c.output_shape(1));
  const int64_t sources = c.workspace(count * size_of(DType::int64));
  const int64_t weights = c.workspace(segments * size_of(DType::float64));
  const auto list = with_float(c.dtype(0), [&]<class T>(T) {
    return with_index(c.dtype(1), []<class Id>(Id) { return &list_sources<T, Id>; });
  });
  c.serial(static_cast<double>(count + segments), [=](const Task& task) {
    list(task, count, segments, scale, task.workspace<int64_t>(sources), task.workspace<double>(weights));
    std::copy_n(task.input(4), index_bytes, task.output(1));
  });
  add_row_sums(c, kernels<RowSumKernels>().for_dtype(c.dtype(0)), count, [=](const Task& task) {
    const std::byte* factors = scale == SegmentScale::sum ? nullptr : task.workspace(weights);
    return RowSums{task.input(0),          width,   task.workspace<int64_t>(sources),
                   task.input<int64_t>(3), factors, SegmentScale::sum};
  });
}

void infer_grouped_sums(InferContext& c) {
  const Extent groups = c.scalar(5);
  c.set(0, sparse_segment_shape(c, groups));
  c.set(1, {groups});
}

// The number of rows is known only after the sort, so the sort is a node of its own.
Outputs expand_sparse_grad(const Node& node, SegmentScale scale) {
  static const OpDef op = {.name = "GroupedSums",
                           .signature =
                               "grad: T, segment_ids: Tids, order: int64, starts: int64, distinct: Tidx, "
                               "count: int64 -> output: T, indices: Tidx",
                           .attrs = {required_attr<int64_t>("scale")},
                           .infer = infer_grouped_sums,
                           .prepare = prepare_grouped_sums};
  const Outputs in = node.inputs();
  const IndexGroups groups = group_indices(in[1], in[3]);
  return apply_op(op, {in[0], in[2], groups.order, groups.starts, groups.distinct, groups.count},
                  {{"scale", static_cast<int64_t>(scale)}});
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
                 .expand = [each](const Node& node) { return expand_sparse_grad(node, each); }};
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
