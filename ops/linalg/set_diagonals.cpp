// TensorFlow's ops that write diagonals. Its gradients of the decompositions use them, and so does its `eye`.
#include "../../autodiff/graph/node_data.hpp"
#include "../array/dims.hpp"
#include "../array/fill.hpp"
#include "../array/gather.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "diagonal_band.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

// The extents of the batch in the input that holds the diagonals.
Extents batch_of_diagonals(const InferContext& c, int input, const DiagonalBand& band) {
  c.require_rank_at_least(input, band.axes());
  const Extents& shape = c.shape(input);
  if (band.axes() == 2) c.same(shape[shape.size() - 2], band.count(), "the numbers of diagonals");
  return {shape.begin(), shape.end() - band.axes()};
}

// The extents of MatrixDiagV3's matrices, as `Extent`s or `Output`s. One that is stated as -1 is the least that holds
// diagonals of that length. If both are, the matrix is square.
template <class Result>
std::vector<Result> matrix_extents(const DiagonalBand& band, const Result& length, int64_t rows, int64_t columns) {
  const int64_t above = std::max<int64_t>(-band.highest, 0);
  const int64_t before = std::max<int64_t>(band.lowest, 0);
  if (rows < 0 && columns < 0) return {length + (above + before), length + (above + before)};
  return {rows < 0 ? length + above : length * 0 + rows, columns < 0 ? length + before : length * 0 + columns};
}

void infer_from_diagonals(InferContext& c) {
  for (const int i : {2, 3, 4}) c.require_rank(i, 0);
  const DiagonalBand band = infer_band(c, 1);
  Extents shape = batch_of_diagonals(c, 0, band);
  const Extent length = c.shape(0).back();
  for (const Extent extent : matrix_extents(band, length, c.fixed_ints(2)[0], c.fixed_ints(3)[0]))
    shape.push_back(extent);
  c.same(length, band.longest(shape), "the lengths of the diagonals and of those of the matrix");
  band.require_within(c, shape);
  c.set(0, shape);
}

void infer_with_diagonals(InferContext& c) {
  c.require_rank_at_least(0, 2);
  const DiagonalBand band = infer_band(c, 2);
  const Extents& shape = c.shape(0);
  band.require_within(c, shape);
  c.same(batch_of_diagonals(c, 1, band), Extents(shape.begin(), shape.end() - 2), "the batches");
  c.same(c.shape(1).back(), band.longest(shape), "the lengths of the diagonals and of those of the matrix");
  c.set(0, shape);
}

// Gathers from the flattened diagonals, of which the first is the highest. `others` is everywhere else.
Output place_diagonals(const Node& node, const Output& diagonals, const DiagonalBand& band, const Output& rows,
                       const Output& columns, const Output& others) {
  const Output longest = dim(diagonals, -1);
  const int batch_axes = diagonals.shape().rank() - band.axes();
  std::vector<Input> flat_shape = dims_of(diagonals, 0, batch_axes);
  flat_shape.emplace_back(longest * band.count());
  const Output row = expand_dims(range(0, rows), 1);
  const Output column = range(0, columns);
  const Output k = column - row;
  const Output is_inside = logical_and(k >= band.lowest, k <= band.highest);
  const Output place =
      (band.highest - k) * longest + padding_before(node, k, rows, columns, longest) + minimum(row, column);
  return where(is_inside, gather(reshape(diagonals, flat_shape), where(is_inside, place, 0), batch_axes), others);
}

Outputs expand_from_diagonals(const Node& node) {
  const Outputs in = node.inputs();
  const DiagonalBand band = band_of(in[1]);
  const auto stated = [&](int input) { return type_of(in[input]).values[0].value(); };
  const Outputs extents = matrix_extents(band, dim(in[0], -1), stated(2), stated(3));
  return {place_diagonals(node, in[0], band, extents[0], extents[1], in[4])};
}

Outputs expand_with_diagonals(const Node& node) {
  const Outputs in = node.inputs();
  return {place_diagonals(node, in[1], band_of(in[2]), dim(in[0], -2), dim(in[0], -1), in[0])};
}

}  // namespace

void add_set_diagonal_ops(OpTable& ops) {
  static const OpDef from_diagonals = {
      .name = "MatrixDiagV3",
      .signature = "diagonal: T, k: int32, num_rows: int32, num_cols: int32, padding_value: T -> output: T",
      .attrs = {{"align", std::string("RIGHT_LEFT")}},
      .infer = infer_from_diagonals,
      .expand = expand_from_diagonals};
  static const OpDef with_diagonals = {.name = "MatrixSetDiagV3",
                                       .signature = "input: T, diagonal: T, k: int32 -> output: T",
                                       .attrs = {{"align", std::string("RIGHT_LEFT")}},
                                       .infer = infer_with_diagonals,
                                       .expand = expand_with_diagonals};
  ops.add(from_diagonals);
  ops.add(with_diagonals);
}

}  // namespace symgrad::detail
