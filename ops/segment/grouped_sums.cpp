#include "grouped_sums.hpp"

#include <cmath>

#include "../../autodiff/cpu/dispatch.hpp"
#include "../array/slice.hpp"
#include "segment_parts.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

// Checks the ids. Writes each entry's row of the gradient, in sorted order, to output 0, and each row's weight to
// output 1.
template <class T, class Id>
void list_sources(const Task& task, int64_t count, int64_t segments, SegmentScale scale, int64_t* sizes) {
  const Id* ids = task.input<Id>(0);
  const auto* order = task.input<int64_t>(1);
  auto* sources = task.output<int64_t>(0);
  T* weights = task.output<T>(1);
  for (int64_t i = 0; i < count; ++i) {
    require_index(task, "segment_ids", i, ids[i], segments);
    sources[i] = ids[order[i]];
  }
  std::fill_n(weights, segments, 1);
  if (scale == SegmentScale::sum) return;
  std::fill_n(sizes, segments, 0);
  for (int64_t i = 0; i < count; ++i) ++sizes[sources[i]];
  for (int64_t s = 0; s < segments; ++s) {
    const auto size = static_cast<double>(sizes[s]);
    weights[s] = static_cast<T>(1 / (scale == SegmentScale::mean ? size : std::sqrt(size)));
  }
}

void infer_sources(InferContext& c) {
  c.set(0, {c.same(c.shape(0)[0], c.shape(1)[0], "the numbers of indices and of segment ids")});
  c.set(1, {c.shape(2)[0]});
}

void prepare_sources(PrepareContext& c) {
  const auto scale = static_cast<SegmentScale>(c.attr<int>("scale"));
  const int64_t count = c.shape(0)[0];
  const int64_t segments = c.shape(2)[0];
  const int64_t sizes = c.workspace(segments * size_of(DType::int64));
  const auto list = with_float(c.dtype(2), [&]<class T>(T) {
    return with_index(c.dtype(0), []<class Id>(Id) { return &list_sources<T, Id>; });
  });
  c.serial(static_cast<double>(count + segments),
           [=](const Task& task) { list(task, count, segments, scale, task.workspace<int64_t>(sizes)); });
}

void infer_grouped_sums(InferContext& c) {
  Extents shape = c.shape(0);
  shape[0] = c.shape(4)[0];
  c.set(0, shape);
}

void prepare_grouped_sums(PrepareContext& c) {
  const int64_t width = product(c.shape(0), 1, c.shape(0).rank());
  add_row_sums(c, kernels<RowSumKernels>().for_dtype(c.dtype(0)), c.shape(1)[0],
               [=](const Task& task) { return weighted_sums(task.input(0), width, task, 1); });
}

const OpDef& grouped_sums_op() {
  static const OpDef op = {
      .name = "GroupedSums",
      .signature = "grad: T, sources: int64, starts: int64, weights: T, indices: Tidx -> output: T",
      .infer = infer_grouped_sums,
      .prepare = prepare_grouped_sums,
      .shape_only_inputs = 1U << 4};
  return op;
}

}  // namespace

Outputs sum_groups(const Output& grad, const Output& segment_ids, const IndexGroups& groups, SegmentScale scale) {
  static const OpDef list = {.name = "GroupSources",
                             .signature = "segment_ids: Tids, order: int64, grad: T -> sources: int64, weights: T",
                             .attrs = {required_attr<int64_t>("scale")},
                             .infer = infer_sources,
                             .prepare = prepare_sources,
                             .shape_only_inputs = 1U << 2};
  const Outputs listed = apply_op(list, {segment_ids, groups.order, grad}, {{"scale", static_cast<int64_t>(scale)}});
  const Output indices = block(groups.distinct, {0}, {groups.count});
  return {apply_op(grouped_sums_op(), {grad, listed[0], groups.starts, listed[1], indices})[0], indices};
}

Outputs terms_of_sums(const Output& rows) {
  if (&rows.node().op() != &grouped_sums_op()) return {};
  Outputs terms = rows.node().inputs();
  terms.pop_back();
  return terms;
}

}  // namespace symgrad::detail
