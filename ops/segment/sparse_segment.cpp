#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/graph/engine.hpp"
#include "../op_table.hpp"
#include "segment.hpp"
#include "segment_parts.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

// Checks the indices and ids, and lists them as RowSums wants them.
template <class Index, class Id>
void list_entries(const Task& task, int64_t count, int64_t rows, int64_t segments, int64_t* sources, int64_t* starts) {
  const Index* indices = task.input<Index>(1);
  bool is_valid = true;
  for (int64_t i = 0; i < count; ++i) {
    sources[i] = indices[i];
    is_valid &= static_cast<std::uint64_t>(sources[i]) < static_cast<std::uint64_t>(rows);
  }
  for (int64_t i = 0; !is_valid && i < count; ++i) require_index(task, "indices", i, indices[i], rows);
  find_segment_starts<Id>(task, 2, count, segments, starts);
}

void prepare_sparse_segment(PrepareContext& c, SegmentScale scale) {
  const int64_t count = c.shape(1)[0];
  const int64_t rows = c.shape(0)[0];
  const int64_t segments = c.output_shape(0)[0];
  const int64_t width = product(c.shape(0), 1, c.shape(0).rank());
  const int64_t sources = c.workspace(count * size_of(DType::int64));
  const int64_t starts = c.workspace((segments + 1) * size_of(DType::int64));
  const auto list = with_index(c.dtype(1), [&]<class Index>(Index) {
    return with_index(c.dtype(2), []<class Id>(Id) { return &list_entries<Index, Id>; });
  });
  c.serial(static_cast<double>(count + segments), [=](const Task& task) {
    list(task, count, rows, segments, task.workspace<int64_t>(sources), task.workspace<int64_t>(starts));
  });
  add_row_sums(c, kernels<RowSumKernels>().for_dtype(c.dtype(0)), count, [=](const Task& task) {
    return RowSums{task.input(0), width, task.workspace<int64_t>(sources), task.workspace<int64_t>(starts),
                   nullptr,       scale};
  });
}

OpDef make_op(SegmentScale scale, bool has_count) {
  const std::string signature = fmt::format(
      "data: T, indices: Tidx, segment_ids: Tsegmentids{} -> output: T; T: {}, Tidx: index, Tsegmentids: index, "
      "Tnumsegments: index",
      has_count ? ", num_segments: Tnumsegments" : "", scale == SegmentScale::sum ? "number" : "float");
  const auto infer = [has_count](InferContext& c) {
    c.set(0, sparse_segment_shape(c, has_count ? c.scalar(3) : segments_from_last_id(c, 2)));
  };
  return {.name = sparse_segment_name(scale, has_count ? "WithNumSegments" : ""),
          .signature = signature.c_str(),
          .attrs = {{"sparse_gradient", false}},
          .infer = infer,
          .prepare = [scale](PrepareContext& c) { prepare_sparse_segment(c, scale); },
          .engine = Engine{.widens_inputs = 0b1}};
}

const OpDef& sparse_segment_op(SegmentScale scale, bool has_count) {
  static const std::vector<OpDef> ops = [] {
    std::vector<OpDef> made;
    for (const SegmentScale each : segment_scales) made.insert(made.end(), {make_op(each, false), make_op(each, true)});
    return made;
  }();
  return ops[2 * static_cast<int>(scale) + (has_count ? 1 : 0)];
}

Output reduce_segments(SegmentScale scale, const Inputs& inputs) {
  return apply_op(sparse_segment_op(scale, inputs.size() == 4), inputs, {{"sparse_gradient", true}})[0];
}

}  // namespace

void add_sparse_segment_ops(OpTable& ops) {
  for (const SegmentScale scale : segment_scales) {
    for (const bool has_count : {false, true}) ops.add(sparse_segment_op(scale, has_count));
  }
}

}  // namespace detail

Output sparse_segment_mean(Input data, Input indices, Input segment_ids) {
  return detail::reduce_segments(detail::SegmentScale::mean, {data, indices, segment_ids});
}

Output sparse_segment_mean(Input data, Input indices, Input segment_ids, Input num_segments) {
  return detail::reduce_segments(detail::SegmentScale::mean, {data, indices, segment_ids, num_segments});
}

Output sparse_segment_sum(Input data, Input indices, Input segment_ids) {
  return detail::reduce_segments(detail::SegmentScale::sum, {data, indices, segment_ids});
}

Output sparse_segment_sum(Input data, Input indices, Input segment_ids, Input num_segments) {
  return detail::reduce_segments(detail::SegmentScale::sum, {data, indices, segment_ids, num_segments});
}

Output sparse_segment_sqrt_n(Input data, Input indices, Input segment_ids) {
  return detail::reduce_segments(detail::SegmentScale::sqrt_n, {data, indices, segment_ids});
}

Output sparse_segment_sqrt_n(Input data, Input indices, Input segment_ids, Input num_segments) {
  return detail::reduce_segments(detail::SegmentScale::sqrt_n, {data, indices, segment_ids, num_segments});
}

}  // namespace symgrad
