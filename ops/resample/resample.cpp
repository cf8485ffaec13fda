#include "resample.hpp"

#include <algorithm>
#include <numeric>

#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/engine.hpp"
#include "../array/gather.hpp"
#include "../array/moved_axes.hpp"
#include "../array/views.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "../reduce/reduce.hpp"
#include "../segment/segment.hpp"
#include "weighted_slices.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

void infer_resample(InferContext& c) {
  const int axis = c.attr<int>("axis");
  if (axis < 0 || axis >= c.rank(0)) c.fail("there is no axis {}", axis);
  if (c.rank(1) != 1) c.require_rank(1, 2);
  c.same(c.shape(2), c.rank(1) == 1 ? Extents() : c.shape(1), "the shapes that the weights have and need");
  Extent from = c.scalar(3);
  Extent to = c.shape(1)[0];
  if (known_less(from, 0)) c.fail("the length must not be negative, but is {}", from.value());
  if (from == 0 && known_less(0, to)) c.fail("axis {} is empty, so it cannot give {} elements", axis, to.value());
  if (c.attr<bool>("transposed")) std::swap(from, to);
  Extents shape = c.shape(0);
  c.same(shape[axis], from, "the extents of the axis and of its taps");
  shape[axis] = to;
  c.set(0, shape);
}

struct TapTable {
  int64_t count, taps, length, width;
  int64_t weight_step;  // 0 if one weight serves all.
  bool is_transposed;
};

// A counting sort of the taps by the result that they add to. `starts` has room for results + 2 entries.
template <class T, class Term>
void list_terms(const Task& task, const TapTable t, Term* terms, int64_t* starts, int64_t* runs) {
  const int64_t results = t.is_transposed ? t.length : t.count;
  const auto for_each_tap = [&](const auto& visit) {
    for (int64_t row = 0, i = 0; row < t.count; ++row) {
      for (; i < (row + 1) * t.taps; ++i) {
        const int64_t place = std::clamp<int64_t>(task.input<int64_t>(1)[i], 0, t.length - 1);
        const T weight = task.input<T>(2)[i * t.weight_step];
        if (weight != 0) visit(t.is_transposed ? place : row, Term{(t.is_transposed ? row : place) * t.width, weight});
      }
    }
  };
  std::fill_n(starts, results + 2, 0);
  for_each_tap([&](int64_t result, Term) { ++starts[result + 2]; });
  std::partial_sum(starts, starts + results + 2, starts);
  for_each_tap([&](int64_t result, Term term) { terms[starts[result + 1]++] = term; });
  for (int64_t r = results - 1, later = 0; r >= 0; later = runs[r--]) {
    const Term* term = terms + starts[r];
    const bool is_copy = starts[r + 1] == starts[r] + 1 && term->weight == 1;
    runs[r] = !is_copy ? 0 : later > 0 && term[1].offset == term->offset + t.width ? later + 1 : 1;
  }
}

template <class T>
void prepare_resample(PrepareContext& c) {
  using Term = typename WeightedSlices<T>::Term;
  if (c.output_shape(0).elements() == 0) return;
  const int axis = c.attr<int>("axis");
  const int64_t sources = c.shape(0)[axis];
  const int64_t results = c.output_shape(0)[axis];
  const int64_t width = product(c.shape(0), axis + 1, c.shape(0).rank());
  const int64_t entries = c.shape(1).elements();
  const bool has_weights = c.shape(1).rank() == 2;
  const TapTable table = {c.shape(1)[0],       has_weights ? c.shape(1)[1] : 1, c.ints(3)[0].value(), width,
                          has_weights ? 1 : 0, c.attr<bool>("transposed")};
  const int64_t terms = c.workspace(entries * static_cast<int64_t>(sizeof(Term)));
  const int64_t starts = c.workspace((results + 2) * size_of(DType::int64));
  const int64_t runs = c.workspace(results * size_of(DType::int64));
  c.serial(static_cast<double>(3 * entries + results), [=](const Task& task) {
    list_terms<T>(task, table, task.workspace<Term>(terms), task.workspace<int64_t>(starts),
                  task.workspace<int64_t>(runs));
  });
  const double passes = 1 + static_cast<double>(entries) / static_cast<double>(results);
  const double cost = passes * (1 + 0.025 * static_cast<double>(width * size_of(c.dtype(0))));
  const auto sum = kernels<WeightedSliceKernels<T>>().sum;
  c.for_ranges(c.output_shape(0).elements() / width, cost, [=](const Task& task, int64_t first, int64_t last) {
    sum({task.input<T>(0), task.output<T>(0), sources, results, width, task.workspace<Term>(terms),
         task.workspace<int64_t>(starts), task.workspace<int64_t>(runs)},
        first, last);
  });
}

Output within_axis(const Output& places, const Output& length) { return clip_by_value(places, 0, length - 1); }

Outputs expand_resample(const Node& node) {
  Outputs in = node.inputs();
  in[1] = within_axis(in[1], in[3]);
  const int axis = node.attr<int>("axis");
  const bool has_taps = in[1].shape().rank() == 2;
  const auto weighted = [&](const Output& slices, int later_axes) {
    if (!has_taps && is_uniformly(in[2], 1)) return slices;
    return multiply_no_nan(slices, with_trailing_axes(in[2], later_axes));
  };
  const int rank = in[0].shape().rank();
  if (!node.attr<bool>("transposed")) {
    const Output terms = weighted(gather(in[0], in[1], axis), rank - axis - 1);
    return {has_taps ? reduce_sum(terms, {.axes = {axis + 1}}) : terms};
  }
  const Output slices = with_axis_moved(in[0], axis, 0);
  const Output terms = weighted(has_taps ? expand_dims(slices, 1) : slices, rank - 1);
  return {with_axis_moved(unsorted_segment_sum(terms, in[1], in[3]), 0, axis)};
}

// Sinks a transpose below the op, where it may cancel with another. Not if the axis would become the contiguous one,
// since its slices would be single elements.
std::optional<Outputs> simplify_resample(const SimplifyContext& c) {
  Outputs in = c.node.inputs();
  const std::optional<std::vector<int>> permutation = permutation_of(Handles::value(in[0]));
  if (!permutation) return {};
  const int axis = (*permutation)[c.node.attr<int>("axis")];
  if (axis == std::ssize(*permutation) - 1) return {};
  in[0] = in[0].node().inputs()[0];
  const Attrs attrs = {{"axis", int64_t{axis}}, {"transposed", c.node.attr<bool>("transposed")}};
  return Outputs{transpose(apply_op(c.node.op(), in, attrs)[0], *permutation)};
}

bool resample_rows(RowContext& c) {
  c.split(0);
  return c.attr<int>("axis") > 0;
}

const OpDef& resample_op() {
  static const OpDef op = {
      .name = "Resample",
      .signature = "input: T, places: int64, weights: T, length: int64 -> output: T; T: float",
      .attrs = {{"axis", int64_t{0}}, {"transposed", false}},
      .infer = infer_resample,
      .prepare = [](PrepareContext& c) { with_float(c.dtype(0), [&]<class T>(T) { prepare_resample<T>(c); }); },
      .expand = expand_resample,
      .rows = resample_rows,
      .simplify = simplify_resample,
      .engine = Engine{.never_fails = true}};
  return op;
}

Output apply_resample(const Output& x, int axis, const Taps& taps, bool is_transposed) {
  const Output weights = taps.weights ? stop_gradient(cast(*taps.weights, x.dtype())) : Input(1).output_like(x);
  return apply_op(resample_op(), {x, taps.places, weights, taps.length},
                  {{"axis", int64_t{axis}}, {"transposed", is_transposed}})[0];
}

}  // namespace

Output resample(const Output& x, int axis, const Taps& taps) {
  if (is_float(x.dtype()) || taps.weights) return apply_resample(x, axis, taps, false);
  return gather(x, within_axis(taps.places, taps.length), axis);
}

Output resample_transposed(const Output& y, int axis, const Taps& taps) { return apply_resample(y, axis, taps, true); }

void add_resample_ops(OpTable& ops) { ops.add(resample_op()); }

}  // namespace symgrad::detail
