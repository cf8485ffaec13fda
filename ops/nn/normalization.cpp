#include "normalization.hpp"

#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/graph/node_data.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "../reduce/reduction.hpp"
#include "centering.hpp"
#include "standardize_rows.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

Output row_means(const Output& x) { return reduce_mean(x, {.axes = {-1}, .keep_dims = true}); }

Extents one_for_each_row(const InferContext& c) {
  c.require_rank_at_least(0, 1);
  Extents shape = c.shape(0);
  shape.back() = 1;
  return shape;
}

bool rows_of_all_inputs(RowContext& c) {
  for (int i = 0; i < c.inputs(); ++i) c.split(i);
  return c.shape(0).size() > 1;
}

// Adds a stage that calls `loop(task, first element, first row, rows, length)`, with offsets in bytes.
template <class Loop>
void for_rows(PrepareContext& c, const Loop& loop) {
  const int64_t length = c.shape(0)[-1];
  const int64_t size = size_of(c.dtype(0));
  c.for_ranges(product(c.shape(0), 0, c.shape(0).rank() - 1), 5 + 0.06 * static_cast<double>(length * size),
               [=](const Task& task, int64_t first, int64_t last) {
                 loop(task, first * length * size, first * size, last - first, length);
               });
}

const OpDef& standardize_op() {
  const auto infer = [](InferContext& c) {
    if (!(c.attr<double>("epsilon") >= 0)) c.fail("epsilon must not be negative");
    c.set(0, c.shape(0));
    c.set(1, one_for_each_row(c));
  };
  const auto prepare = [](PrepareContext& c) {
    const auto loop = kernels<StandardizeKernels>().for_dtype(c.dtype(0)).forward;
    const auto epsilon = c.attr<double>("epsilon");
    for_rows(c, [=](const Task& task, int64_t element, int64_t row, int64_t rows, int64_t length) {
      loop(task.output(0) + element, task.output(1) + row, task.input(0) + element, rows, length, epsilon);
    });
  };
  const auto expand = [](const Node& node) {
    const Output x = node.inputs()[0];
    const Centering rows = centering_of(x, {.axes = {-1}, .keep_dims = true});
    const Output scale = 1 / sqrt(rows.moments.variance + node.attr<double>("epsilon"));
    return Outputs{(x - rows.rough_mean - rows.rest_of_mean) * scale, scale};
  };
  static const OpDef op = {.name = "Standardize",
                           .signature = "x: T -> y: T, scale: T; T: float",
                           .attrs = {{"epsilon", 1e-5}},
                           .infer = infer,
                           .prepare = prepare,
                           .expand = expand,
                           .rows = rows_of_all_inputs,
                           .engine = Engine{.never_fails = true}};
  return op;
}

const OpDef& standardize_grad_op() {
  const auto infer = [](InferContext& c) {
    c.same(one_for_each_row(c), c.shape(1), "the rows and their scales");
    c.set(0, c.same(c.shape(0), c.shape(2), "the shapes of the value and its gradient"));
  };
  const auto prepare = [](PrepareContext& c) {
    const auto loop = kernels<StandardizeKernels>().for_dtype(c.dtype(0)).backward;
    for_rows(c, [=](const Task& task, int64_t element, int64_t row, int64_t rows, int64_t length) {
      loop(task.output(0) + element, task.input(0) + element, task.input(1) + row, task.input(2) + element, rows,
           length);
    });
  };
  const auto expand = [](const Node& node) {
    const Outputs in = node.inputs();
    return Outputs{(in[2] - row_means(in[2]) - in[0] * row_means(in[2] * in[0])) * in[1]};
  };
  static const OpDef op = {.name = "StandardizeGrad",
                           .signature = "y: T, scale: T, dy: T -> dx: T; T: float",
                           .infer = infer,
                           .prepare = prepare,
                           .expand = expand,
                           .rows = rows_of_all_inputs,
                           .engine = Engine{.never_fails = true}};
  return op;
}

const OpDef& l2_loss_op() {
  static const OpDef op = {
      .name = "L2Loss",
      .signature = "t: T -> output: T; T: float",
      .infer = [](InferContext& c) { c.set(0, {}); },
      .expand = [](const Node& node) { return Outputs{reduce_sum(0.5 * node.inputs()[0] * node.inputs()[0])}; }};
  return op;
}

}  // namespace

// The distances do not depend on the rough mean, so no gradient flows through it.
Centering centering_of(const Output& x, const ReduceOptions& options) {
  const Output plain_mean = reduce_mean(x, options);
  const auto spread = [&](const Output& reduced) { return with_reduced_axes(plain_mean.node(), reduced); };
  const Output rough = stop_gradient(plain_mean);
  const Output rough_distance = x - spread(rough);
  const Output rest = reduce_mean(rough_distance, options);
  const Output variance = reduce_mean(square(rough_distance - spread(rest)), options);
  return {rough, rest, {where(is_inf(rough), rough, rough + rest), variance}};
}

void add_normalization_ops(OpTable& ops) {
  for (const OpDef* op : {&standardize_op(), &standardize_grad_op(), &l2_loss_op()}) {
    ops.add(*op);
  }
}

}  // namespace detail

Moments moments(Input x, const ReduceOptions& options) {
  if (is_float(x.dtype())) return detail::centering_of(x.output(), options).moments;
  const Output distance = x - reduce_mean(x, {.axes = options.axes, .keep_dims = true});
  return {reduce_mean(x, options), reduce_mean(square(distance), options)};
}

Output standardize(Input x, double epsilon) {
  return apply_op(detail::standardize_op(), {x}, {{"epsilon", epsilon}})[0];
}

Output layer_norm(Input x, Input gain, Input bias, double epsilon) { return standardize(x, epsilon) * gain + bias; }

Output l2_loss(Input x) { return apply_op(detail::l2_loss_op(), {x})[0]; }

}  // namespace symgrad
