// The two ops on lists of coordinates with which TensorFlow's graphs look up embeddings.
#include "../../../../ops/array/fill.hpp"
#include "../../../../ops/array/gather.hpp"
#include "../../../../ops/array/join.hpp"
#include "../../../../ops/array/pad.hpp"
#include "../../../../ops/array/search.hpp"
#include "../../../../ops/array/shape.hpp"
#include "../../../../ops/array/slice.hpp"
#include "../../../../ops/elementwise/elementwise.hpp"
#include "../../../../ops/order/sort.hpp"
#include "../../../../ops/reduce/cumulative.hpp"
#include "../../../../ops/reduce/reduce.hpp"
#include "lowerings.hpp"

namespace symgrad::detail::onnx_export {
namespace {

Outputs lower_sparse_reshape(const Call& c) {
  const auto strides_of = [](const Output& shape) { return cumprod(shape, 0, {.exclusive = true, .reverse = true}); };
  const Output shape = where(c.in[2] < 0, reduce_prod(c.in[1]) / -reduce_prod(c.in[2]), c.in[2]);
  const Output places = reduce_sum(c.in[0] * strides_of(c.in[1]), {.axes = {1}, .keep_dims = true});
  return {floor_mod(places / strides_of(shape), shape), shape};
}

Outputs lower_fill_empty_rows(const Call& c) {
  const Output rows = gather(c.in[0], 0, 1);
  const Output is_empty = equal(scatter_rows(zeros_of(rows, {gather(c.in[2], 0)}), rows, ones_like(rows), "add"), 0);
  const Output added = pad(argwhere(is_empty), {{0, 0}, {0, c.in[2].shape()[0] - 1}});
  const Output coordinates = concat({c.in[0], added}, 0);
  const Output values = concat({c.in[1], fill({dim(added, 0)}, c.in[3])}, 0);
  const Output order = argsort(gather(coordinates, 0, 1));
  return {gather(coordinates, order), gather(values, order), is_empty, block(argsort(order), {0}, {dim(rows, 0)})};
}

}  // namespace

std::span<const NamedLowering> sparse_tensor_lowerings() {
  static const NamedLowering table[] = {{"SparseReshape", lower_sparse_reshape},
                                        {"SparseFillEmptyRows", lower_fill_empty_rows}};
  return table;
}

}  // namespace symgrad::detail::onnx_export
