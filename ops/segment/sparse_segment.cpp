#include "../../autodiff/cpu/dispatch.hpp"
#include "../op_table.hpp"
#include "segment.hpp"
#include "segment_parts.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

Extent rows_from_last_id(InferContext& c) {
  c.require_rank(2, 1);
  const std::byte* ids = c.data(2);
  const int64_t count = c.shape(2)[0].value();
  if (count == 0) return 0;
  if (ids == nullptr) return Extent::symbol();
  const int64_t last = index_at(ids, c.dtype(2), count - 1);
  if (last < 0) c.fail("segment ids must not be negative, but the last is {}", last);
  return Extent(last) + 1;
}

// Checks the indices and ids, and lists them as RowSums wants them.
template <class Index, class Id>
void list_entries(const Task& task, int64_t count, int64_t rows, int64_t segments, int64_t* sources, int64_t* starts) {
  const Index* indices = task.input<Index>(1);
  const Id* ids = task.input<Id>(2);
  bool is_valid = true;
  for (int64_t i = 0; i < count; ++i) {
    sources[i] = indices[i];
    is_valid &= static_cast<std::uint64_t>(sources[i]) < static_cast<std::uint64_t>(rows);
  }
  for (int64_t i = 0; !is_valid && i < count; ++i) {
    if (indices[i] < 0 || indices[i] >= rows) task.fail("indices[{}] = {} is not in [0, {})", i, indices[i], rows);
  }
  const Id* unsorted = std::is_sorted_until(ids, ids + count);
  if (unsorted != ids + count) {
    task.fail("segment ids must be sorted, but segment_ids[{}] = {} follows {}", unsorted - ids, *unsorted,
              unsorted[-1]);
  }
  for (const int64_t i : {int64_t{0}, count - 1}) {
    if (count > 0 && (ids[i] < 0 || ids[i] >= segments))
      task.fail("segment_ids[{}] = {} is not in [0, {})", i, ids[i], segments);
  }
  // Each entry leaves the end of its segment so far, and an empty segment ends where the one before does.
  std::fill_n(starts, segments + 1, 0);
  for (int64_t i = 0; i < count; ++i) starts[ids[i] + 1] = i + 1;
  for (int64_t segment = 0; segment < segments; ++segment)
    starts[segment + 1] = std::max(starts[segment + 1], starts[segment]);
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
    c.set(0, sparse_segment_shape(c, has_count ? c.scalar(3) : rows_from_last_id(c)));
  };
  return {.name = sparse_segment_name(scale, has_count ? "WithNumSegments" : ""),
          .signature = signature.c_str(),
          .attrs = {{"sparse_gradient", false}},
          .infer = infer,
          .prepare = [scale](PrepareContext& c) { prepare_sparse_segment(c, scale); }};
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
