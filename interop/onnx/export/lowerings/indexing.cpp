// Gathers and scatters. All scatters use ScatterElements, since ONNX Runtime's ScatterND is multithreaded and loses
// updates where indices repeat.
#include <cmath>

#include "../../../../ops/array/dims.hpp"
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/gather.hpp"
#include "../../../../ops/array/join.hpp"
#include "../../../../ops/array/moved_axes.hpp"
#include "../../../../ops/array/shape.hpp"
#include "../../../../ops/control/scan.hpp"
#include "../../../../ops/elementwise/elementwise.hpp"
#include "../../../../ops/reduce/reduce.hpp"
#include "lowerings.hpp"

namespace symgrad::detail::onnx_export {
namespace {

Output lower_gather(const Call& c) {
  const Output &x = c.in[0], &indices = c.in[1];
  const int axis = c.axis(2, rank_of(x));
  const auto given = c.node.attr<int>("batch_dims");
  const int batch = given < 0 ? given + rank_of(indices) : given;
  if (batch == 0) return c.onnx("Gather", {x, indices}, {{"axis", std::int64_t{axis}}});
  if (batch == rank_of(x) - 1 && rank_of(indices) == rank_of(x)) return gather_in_lines(x, indices);
  // Concatenates the batches along the axis, and offsets each batch's indices to match.
  const Input batches = product_of(dims_of(x, 0, batch));
  const Input before = product_of(dims_of(x, batch, axis));
  const Input later = product_of(dims_of(x, axis + 1));
  const Output lines = with_axes_joined(transpose(reshape(x, {batches, before, dim(x, axis), later}), {1, 0, 2, 3}), 1);
  const Output places = reshape(as_int64(indices), {batches, product_of(dims_of(indices, batch))});
  const Output starts = expand_dims(range(0, dim(places, 0)) * dim(x, axis), 1);
  std::vector<Input> shape = dims_of(x, 0, axis);
  for (const Input& extent : dims_of(indices, batch)) shape.push_back(extent);
  for (const Input& extent : dims_of(x, axis + 1)) shape.push_back(extent);
  return reshape(transpose(gather(lines, starts + places, 1), {1, 0, 2, 3}), shape);
}

// The row-major number of the slice that each list of coordinates names.
Output slice_numbers(const Output& indices, const Output& shape) {
  Output number = zeros_of(as_int64(indices), dims_of(indices, 0, rank_of(indices) - 1));
  for (int axis = 0; axis < indices.shape()[-1]; ++axis) {
    const Output coordinate = gather(as_int64(indices), axis, -1);
    number = axis == 0 ? coordinate : number * gather(as_int64(shape), axis) + coordinate;
  }
  return number;
}

Output scatter_slices(const Call& c, const char* reduction) {
  const Output& x = c.in[0];
  const auto depth = static_cast<int>(c.in[1].shape()[-1]);
  std::vector<Input> as_rows = dims_of(x, depth);
  as_rows.insert(as_rows.begin(), product_of(dims_of(x, 0, depth)));
  return reshape(scatter_rows(reshape(x, as_rows), slice_numbers(c.in[1], shape_of(x)), c.in[2], reduction),
                 shape_of(x));
}

Output lower_scatter_in_lines(const Call& c) {
  std::vector<Input> shape = dims_of(c.in[0]);
  shape.back() = c.in[2];
  return scatter_elements(zeros_of(c.in[0], shape), c.in[1], c.in[0], rank_of(c.out) - 1, "add");
}

Output lower_stitch(const Call& c) {
  const std::size_t parts = c.in.size() / 2;
  Inputs places = {c.ints({-1})};
  for (std::size_t k = 0; k < parts; ++k) places.push_back(reshape(as_int64(c.in[k]), {element_count(c.in[k])}));
  std::vector<Input> shape = dims_of(c.in[parts], rank_of(c.in[0]));
  const std::int64_t rows = c.out.shape()[0];
  shape.insert(shape.begin(), rows != any ? Input(rows) : Input(reduce_max(concat(places, 0)) + 1));
  Output merged = zeros_of(c.in[parts], shape);
  for (std::size_t k = 0; k < parts; ++k) merged = scatter_rows(merged, c.in[k], c.in[parts + k], "none");
  return merged;
}

Output lower_true_places(const Call& c) {
  const Extents& shape = type_of(c.out).shape;
  if (shape[1] == 0) return zeros_of(c.out, {as_int64(c.in[0]), 0});
  return transpose(onnx_node("NonZero", c.in, {{DType::int64, {shape[1], shape[0]}}})[0]);
}

// A binary search in all rows at once. For each power of two, largest first, a position advances by it if the element
// there still sorts before the value.
Output lower_bound_search(const Call& c) {
  const Output &sorted = c.in[0], &values = c.in[1];
  const Output length = dim(sorted, 1);
  const Output padded = concat({sorted, zeros_of(sorted, {dim(sorted, 0), 1})}, 1);
  const Output powers = cast<std::int64_t>(log(cast<double>(length) + 1) / std::log(2.0)) + 1;
  const auto halve = [&](const Outputs& carry, const Output& /*step*/) {
    const Output next = carry[0] + carry[1];
    const Output element = gather_in_lines(padded, minimum(next - 1, length));
    const Output is_before = c.node.op_type() == "UpperBound" ? logical_not(values < element) : element < values;
    return ScanResult{{where(logical_and(next <= length, is_before), next, carry[0]), carry[1] / 2}, {}};
  };
  const Output places = scan_steps(halve, {zeros_of(length, dims_of(values)), pow(2, powers - 1)}, powers).carry[0];
  return cast(places, c.out.dtype());
}

}  // namespace

Output gather_in_lines(const Output& x, const Output& places) {
  return onnx_node("GatherElements", {x, places}, {{x.dtype(), type_of(places).shape}},
                   {{"axis", std::int64_t{-1}}})[0];
}

Output scatter_elements(const Output& base, const Output& places, const Output& updates, int axis,
                        const char* reduction) {
  return onnx_node("ScatterElements", {base, broadcast_to(places, shape_of(updates)), updates},
                   {{base.dtype(), type_of(base).shape}},
                   {{"axis", std::int64_t{axis}}, {"reduction", std::string(reduction)}})[0];
}

Output scatter_rows(const Output& base, const Output& rows, const Output& updates, const char* reduction) {
  std::vector<Input> shape = dims_of(base);
  std::vector<Input> column(shape.size(), 1);
  shape[0] = column[0] = product_of(dims_of(rows));
  return scatter_elements(base, reshape(rows, column), reshape(updates, shape), 0, reduction);
}

std::span<const NamedLowering> indexing_lowerings() {
  static const NamedLowering table[] = {
      {"GatherV2", lower_gather},
      {"SliceNumbers", +[](const Call& c) { return slice_numbers(c.in[0], c.in[1]); }},
      {"TensorScatterUpdate", +[](const Call& c) { return scatter_slices(c, "none"); }},
      {"TensorScatterAdd", +[](const Call& c) { return scatter_slices(c, "add"); }},
      {"TensorScatterMul", +[](const Call& c) { return scatter_slices(c, "mul"); }},
      {"TensorScatterMax", +[](const Call& c) { return scatter_slices(c, "max"); }},
      {"TensorScatterMin", +[](const Call& c) { return scatter_slices(c, "min"); }},

      {"ScatterInLines", lower_scatter_in_lines},
      {"DynamicStitch", lower_stitch},
      {"TruePlaces", lower_true_places},
      {"LowerBound", lower_bound_search},
      {"UpperBound", lower_bound_search}};
  return table;
}

}  // namespace symgrad::detail::onnx_export
