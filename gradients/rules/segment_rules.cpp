#include "../../ops/array/dims.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/array/gather.hpp"
#include "../../ops/array/join.hpp"
#include "../../ops/array/shape.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/order/sort.hpp"
#include "../../ops/segment/segment.hpp"
#include "../../ops/segment/segment_parts.hpp"
#include "../registry.hpp"
#include "array_rules.hpp"

namespace symgrad::detail {
namespace {

void sparse_segment_gradient(GradientContext& c, SegmentScale scale) {
  constexpr std::array builders = {sparse_segment_sum_grad_v2, sparse_segment_mean_grad_v2,
                                   sparse_segment_sqrt_n_grad_v2};
  const Output rows = as_table_rows(dim(c.input(0), 0));
  const SparseSegmentGrad grad = builders[static_cast<int>(scale)](c.grad(0), c.input(1), c.input(2), rows);
  c.set(0, IndexedSlices{grad.output, grad.sorted_unique_indices, shape_of(c.input(0))});
}

// The rule of the SparseSegment*Grad ops. They are linear, and their transpose is the forward op, here for ids in any
// order. `rows[k]` is the row of the op's result that entry k was added to.
void transposed_gradient(GradientContext& c, SegmentScale scale, const Output& rows) {
  const Output ids = c.input(2);
  const Output segments = dim(c.input(0), 0);
  const Output sums = unsorted_segment_sum(gather(c.grad(0), rows), ids, segments);
  if (scale == SegmentScale::sum) return c.set(0, sums);
  const Output sizes = segment_sizes(ids, sums);
  c.set(0, sums / (scale == SegmentScale::mean ? sizes : sqrt(sizes)));
}

// A slice with a negative id was dropped, and gets zeros. Its gather still needs a valid row, so if the result may have
// no rows, a row of zeros is put first.
void unsorted_sum_gradient(GradientContext& c) {
  if (c.output(0).shape()[0] > 0) {
    return c.set(0, only_where(c.input(1) >= 0, gather(c.grad(0), maximum(c.input(1), 0))));
  }
  std::vector<Input> one_row = dims_of(c.output(0));
  one_row[0] = 1;
  const Output padded = concat({fill(one_row, Input(0).output_like(c.output(0))), c.grad(0)}, 0);
  c.set(0, gather(padded, maximum(c.input(1), -1) + 1));
}

// The rows that equal their segment's result share its gradient.
void segment_extreme_gradient(GradientContext& c) {
  const Output ids = c.input(1);
  const Output is_extreme = cast(equal(c.input(0), gather(c.output(0), ids)), c.input(0).dtype());
  const Output ties = unsorted_segment_sum(is_extreme, ids, dim(c.output(0), 0));
  c.set(0, multiply_no_nan(gather(xdivy(c.grad(0), maximum(ties, 1)), ids), is_extreme));
}

}  // namespace

void add_segment_gradients(GradientRegistry& registry) {
  using Context = GradientContext;
  for (const SegmentScale scale : segment_scales) {
    for (const char* suffix : {"", "WithNumSegments"}) {
      registry.add(sparse_segment_name(scale, suffix), [scale](Context& c) { sparse_segment_gradient(c, scale); });
    }
    registry.add(sparse_segment_name(scale, "Grad"),
                 [scale](Context& c) { transposed_gradient(c, scale, c.input(1)); });
    registry.add(sparse_segment_name(scale, "GradV2"),
                 [scale](Context& c) { transposed_gradient(c, scale, searchsorted(c.output(1), c.input(1))); });
  }
  registry.add("SegmentSum", [](Context& c) { c.set(0, gather(c.grad(0), c.input(1))); });
  registry.add("SegmentMean", gradient_of_expansion);
  registry.add("SegmentMax", segment_extreme_gradient);
  registry.add("SegmentMin", segment_extreme_gradient);
  registry.add("UnsortedSegmentSum", unsorted_sum_gradient);
}

}  // namespace symgrad::detail
