#include "scatter_in_lines.hpp"

#include "../../autodiff/graph/node_data.hpp"
#include "../array/dims.hpp"
#include "../array/fill.hpp"
#include "../array/indices.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "../reduce/lines.hpp"
#include "../segment/segment.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

void infer_scatter_in_lines(InferContext& c) {
  c.require_rank_at_least(0, 1);
  Extents shape = c.same(c.shape(0), c.shape(1), "the shapes of the terms and of their indices");
  shape.back() = c.scalar(2);
  if (known_less(shape.back(), 0)) c.fail("the length must not be negative, but is {}", shape.back().value());
  c.set(0, shape);
}

template <class T>
void add_to_lines(const Task& task, int64_t count, int64_t length, int64_t first, int64_t last) {
  const T* terms = task.input<T>(0);
  const auto* indices = task.input<int64_t>(1);
  std::fill_n(task.output<T>(0) + first * length, (last - first) * length, T{0});
  for (int64_t line = first; line < last; ++line) {
    T* sums = task.output<T>(0) + line * length;
    for (int64_t i = line * count; i < (line + 1) * count; ++i) {
      require_index(task, "indices", i, indices[i], length);
      sums[indices[i]] += terms[i];
    }
  }
}

void prepare_scatter_in_lines(PrepareContext& c) {
  const int64_t count = c.shape(0)[-1];
  const int64_t length = c.output_shape(0)[-1];
  if (count + length == 0) return;
  const auto add = with_float(c.dtype(0), []<class T>(T) { return &add_to_lines<T>; });
  const double cost = 5 + static_cast<double>(count) + 0.1 * static_cast<double>(length);
  c.for_ranges(product(c.shape(0), 0, c.shape(0).rank() - 1), cost,
               [=](const Task& task, int64_t first, int64_t last) { add(task, count, length, first, last); });
}

bool scatter_in_lines_rows(RowContext& c) {
  c.split(1);
  return last_axis_rows(c);
}

Outputs expand_scatter_in_lines(const Node& node) {
  const Outputs in = node.inputs();
  std::vector<Input> shape = dims_of(in[0], 0, in[0].shape().rank() - 1);
  const Output lines = product_of(shape).output_in(node.graph(), DType::int64);
  shape.emplace_back(1);
  const Output places = reshape(range(0, lines), shape) * in[2] + in[1];
  shape.back() = in[2];
  return {reshape(unsorted_segment_sum(in[0], places, lines * in[2]), shape)};
}

const OpDef& scatter_in_lines_op() {
  static const OpDef op = {.name = "ScatterInLines",
                           .signature = "terms: T, indices: int64, length: int64 -> output: T; T: float",
                           .infer = infer_scatter_in_lines,
                           .prepare = prepare_scatter_in_lines,
                           .expand = expand_scatter_in_lines,
                           .rows = scatter_in_lines_rows};
  return op;
}

}  // namespace

Output scatter_in_lines(const Output& terms, const Output& indices, const Output& length) {
  return apply_op(scatter_in_lines_op(), {terms, cast<int64_t>(indices), length})[0];
}

void add_scatter_in_lines_ops(OpTable& ops) { ops.add(scatter_in_lines_op()); }

}  // namespace symgrad::detail
