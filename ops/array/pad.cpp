#include "pad.hpp"

#include <cstring>

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../../autodiff/compiler/kernels/lowering.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "copies.hpp"
#include "dims.hpp"
#include "gather.hpp"
#include "sink_transposes.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

void infer_pad(InferContext& c) {
  c.same(c.shape(1), {c.rank(0), 2}, "the shapes that paddings has and needs");
  if (c.inputs() > 2) c.require_rank(2, 0);
  const Ints paddings = c.ints(1);
  Extents shape = c.shape(0);
  for (int i = 0; i < paddings.size(); ++i) {
    if (known_less(paddings[i], 0)) c.fail("the padding {} on axis {} is negative", paddings[i].value(), i / 2);
    shape[i / 2] = shape[i / 2] + paddings[i];
  }
  c.set(0, shape);
}

void prepare_pad(PrepareContext& c) {
  Window window = {{}, Dims::filled(c.shape(0).rank(), 1), c.shape(0).dims()};
  for (int axis = 0; axis < c.shape(0).rank(); ++axis) window.starts.push_back(c.ints(1)[2 * axis].value());
  prepare_padded_copy(c, window, 0, c.strides(0), c.inputs() > 2 ? 2 : zero_input);
}

void pieces_of_pad(Pieces& c) {
  Dims starts;
  for (int axis = 0; axis < c.shape.rank(); ++axis) starts.push_back(c.ints(1)[2 * axis].value());
  c.list.push_back({0, starts, c.shape_of(0).dims()});
  if (c.operands.size() > 2) c.filler = 2;
}

int borders_of_pad(const NodeData& node) {
  return static_cast<int>(
      std::ranges::count_if(node.inputs[1].type().values, [](Extent padding) { return !(padding == 0); }));
}

OpDef padding_op(const char* name, const char* signature) {
  return {.name = name,
          .signature = signature,
          .infer = infer_pad,
          .prepare = prepare_pad,
          .strided_inputs = true,
          .rows = [](RowContext& c) { return rows_of_first_input(c) && c.ints(1)[0] == 0 && c.ints(1)[1] == 0; },
          .simplify = [](const SimplifyContext& c) { return sink_transposes_by_axes(c.node, 1); },
          .engine = Engine{.pieces = pieces_of_pad, .borders = borders_of_pad, .never_fails = true}};
}

const OpDef& pad_op() {
  static const OpDef op = padding_op("Pad", "input: T, paddings: Tpaddings -> output: T; Tpaddings: index");
  return op;
}

const OpDef& pad_with_value_op() {
  static const OpDef op =
      padding_op("PadV2", "input: T, paddings: Tpaddings, constant_values: T -> output: T; Tpaddings: index");
  return op;
}

void infer_tile(InferContext& c) {
  const Extents multiples = c.extents(1);
  c.same(multiples.size(), c.rank(0), "the number of multiples and the rank");
  Extents shape = c.shape(0);
  for (int axis = 0; axis < shape.size(); ++axis) shape[axis] = shape[axis] * multiples[axis];
  c.set(0, shape);
  const auto count = std::ssize(c.type(0).values);
  if (c.rank(0) == 1 && count > 0) c.set_values(0, [&](int i) { return c.known_value(0, i % count); });
}

// Tiles one axis at a time, as a broadcast of rank 3, which stays within the limit on ranks.
Outputs expand_tile(const Node& node) {
  Output x = node.inputs()[0];
  const Output multiples = cast<int64_t>(node.inputs()[1]);
  const std::vector<Extent> known = type_of(multiples).values;
  for (int axis = x.shape().rank() - 1; axis >= 0; --axis) {
    if (!known.empty() && known[axis] == 1) continue;
    const Output times = gather(multiples, axis);
    const Input outer = product_of(dims_of(x, 0, axis));
    const Input inner = product_of(dims_of(x, axis));
    std::vector<Input> extents = dims_of(x);
    extents[axis] = times * extents[axis];
    x = reshape(broadcast_to(reshape(x, {outer, 1, inner}), {outer, times, inner}), extents);
  }
  return {x};
}

const OpDef& tile_op() {
  static const OpDef op = {.name = "Tile",
                           .signature = "input: T, multiples: Tmultiples -> output: T; Tmultiples: index",
                           .infer = infer_tile,
                           .expand = expand_tile,
                           .simplify = [](const SimplifyContext& c) { return sink_transposes_by_axes(c.node, 1); }};
  return op;
}

void infer_band_part(InferContext& c) {
  c.require_rank_at_least(0, 2);
  for (int side = 0; side < 2; ++side) {
    const Extent count = c.scalar(1 + side);
    const Extent extent = c.shape(0)[c.rank(0) - 2 + side];
    if (known_less(extent, count)) {
      c.fail("a band of {} exceeds the {} {}", count.value(), extent.value(), side == 0 ? "rows" : "columns");
    }
  }
  c.set(0, c.shape(0));
}

void prepare_band_part(PrepareContext& c) {
  if (c.shape(0).elements() == 0) return;
  const int64_t rows = c.shape(0)[-2];
  const int64_t columns = c.shape(0)[-1];
  const int64_t below = c.ints(1)[0].value() < 0 ? rows : c.ints(1)[0].value();
  const int64_t above = c.ints(2)[0].value() < 0 ? columns : c.ints(2)[0].value();
  const int64_t size = size_of(c.dtype(0));
  const double cost = 10 + 0.05 * static_cast<double>(columns * size);
  c.for_ranges(c.shape(0).elements() / columns, cost, [=](const Task& task, int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      const int64_t begin = std::clamp<int64_t>(row % rows - below, 0, columns) * size;
      const int64_t end = std::min(row % rows + above + 1, columns) * size;
      std::byte* to = task.output(0) + row * columns * size;
      std::memset(to, 0, begin);
      std::memcpy(to + begin, task.input(0) + row * columns * size + begin, end - begin);
      std::memset(to + end, 0, columns * size - end);
    }
  });
}

bool lower_band_part(LowerContext& c) {
  if (!c.to.is_small(c.input(0)) || c.node_data().dependence.is_dynamic) return false;
  const int64_t below = c.ints(1)[0].value();
  const int64_t above = c.ints(2)[0].value();
  List<Ref> elements = c.to.elements(c.input(0));
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    const int64_t diagonal = i % c.shape(0)[-1] - i / c.shape(0)[-1] % c.shape(0)[-2];
    if ((below >= 0 && diagonal < -below) || (above >= 0 && diagonal > above))
      elements[i] = c.to.code.constant(c.dtype(0), 0);
  }
  c.set(elements);
  return true;
}

bool band_part_rows(RowContext& c) { return rows_of_first_input(c) && c.shape(0).size() > 2; }

const OpDef& band_part_op() {
  static const OpDef op = {.name = "MatrixBandPart",
                           .signature = "input: T, num_lower: Tindex, num_upper: Tindex -> band: T; Tindex: index",
                           .infer = infer_band_part,
                           .prepare = prepare_band_part,
                           .rows = band_part_rows,
                           .engine = Engine{.lower = lower_band_part, .lanes = band_part_rows, .never_fails = true}};
  return op;
}

}  // namespace

void add_pad_ops(OpTable& ops) {
  for (const OpDef* op : {&pad_op(), &pad_with_value_op(), &tile_op(), &band_part_op()}) ops.add(*op);
}

}  // namespace detail

Output Paddings::output_in(const Graph& graph) const {
  if (matrix_) return *matrix_;
  std::vector<std::int64_t> flat;
  for (const auto& pair : pairs_) flat.insert(flat.end(), pair.begin(), pair.end());
  return Graph(graph).constant(Tensor::from(flat, {pairs_.size(), 2}));
}

Output pad(Input x, const Paddings& paddings) {
  return apply_op(detail::pad_op(), {x, paddings.output_in(x.output().graph())})[0];
}

Output pad(Input x, const Paddings& paddings, Input value) {
  return apply_op(detail::pad_with_value_op(), {x, paddings.output_in(x.output().graph()), value})[0];
}

Output tile(Input x, const ShapeInput& multiples) {
  return apply_op(detail::tile_op(), {x, multiples.output_in(x.output().graph())})[0];
}

Output band_part(Input x, Input below, Input above) { return apply_op(detail::band_part_op(), {x, below, above})[0]; }

}  // namespace symgrad
