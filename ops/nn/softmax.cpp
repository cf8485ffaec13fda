#include "softmax.hpp"

#include <algorithm>

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/graph/node_data.hpp"
#include "../array/dims.hpp"
#include "../array/indices.hpp"
#include "../array/shape.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "../reduce/lines.hpp"
#include "../reduce/reduce.hpp"
#include "softmax_rows.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

void prepare_softmax(PrepareContext& c, SoftmaxResult result) {
  if (c.shape(0).elements() == 0) return;
  const int64_t length = c.shape(0)[-1];
  const int64_t bytes = length * size_of(c.dtype(0));
  const SoftmaxLoop loop = kernels<SoftmaxKernels>().loop(c.dtype(0), result);
  c.for_ranges(c.shape(0).elements() / length, softmax_row_cost(bytes),
               [=](const Task& task, int64_t first, int64_t last) {
                 loop(task.output(0) + first * bytes, task.input(0) + first * bytes, last - first, length, nullptr, 1);
               });
}

OpDef make_softmax(const char* name, const char* signature, SoftmaxResult result) {
  const auto infer = [](InferContext& c) {
    c.require_rank_at_least(0, 1);
    same_as_input(c);
  };
  return {.name = name,
          .signature = signature,
          .infer = infer,
          .prepare = [result](PrepareContext& c) { prepare_softmax(c, result); },
          .rows = last_axis_rows,
          .engine = Engine{.never_fails = true}};
}

const OpDef& softmax_op() {
  static const OpDef op = make_softmax("Softmax", "logits: T -> softmax: T; T: float", SoftmaxResult::probabilities);
  return op;
}

const OpDef& log_softmax_op() {
  static const OpDef op = make_softmax("LogSoftmax", "logits: T -> logsoftmax: T; T: float", SoftmaxResult::logarithms);
  return op;
}

void infer_sparse_cross_entropy(InferContext& c) {
  c.require_rank(0, 2);
  c.require_rank(1, 1);
  if (c.shape(0)[1] == 0) c.fail("there must be at least one class");
  const Extent rows = c.same(c.shape(0)[0], c.shape(1)[0], "the numbers of rows and of labels");
  c.set(0, {rows});
  c.set(1, {rows, c.shape(0)[1]});
}

template <class T, class Label>
void cross_entropy_rows(const Task& task, SoftmaxLoop loop, int64_t classes, int64_t first, int64_t last) {
  constexpr int64_t block = 64;
  const T* logits = task.input<T>(0);
  const Label* labels = task.input<Label>(1);
  T* loss = task.output<T>(0);
  T* backprop = task.output<T>(1);
  for (int64_t start = first; start < last; start += block) {
    const int64_t end = std::min(start + block, last);
    SoftmaxNorm<T> norms[block];
    loop(backprop + start * classes, logits + start * classes, end - start, classes, norms, 1);
    for (int64_t row = start; row < end; ++row) {
      if (labels[row] < 0 || labels[row] >= classes) {
        const int64_t place = row + bytes_before_tile(task, 1) / size_of(dtype_of<Label>);
        refuse_index(task, "labels", place, labels[row], classes);
      }
      const auto [top, excess, log_sum] = norms[row - start];
      const int64_t labelled = row * classes + labels[row];
      const T below_top = top - logits[labelled];
      loss[row] = log_sum + below_top;
      // p - 1 would cancel for the top class, whose p is 1 / (1 + excess).
      backprop[labelled] = below_top == 0 ? -excess * backprop[labelled] : backprop[labelled] - 1;
    }
  }
}

void prepare_sparse_cross_entropy(PrepareContext& c) {
  const int64_t classes = c.shape(0)[1];
  const SoftmaxLoop loop = kernels<SoftmaxKernels>().loop(c.dtype(0), SoftmaxResult::probabilities_and_norms);
  const auto rows = with_float(c.dtype(0), [&]<class T>(T) {
    return with_index(c.dtype(1), []<class Label>(Label) { return &cross_entropy_rows<T, Label>; });
  });
  c.for_ranges(c.shape(0)[0], softmax_row_cost(classes * size_of(c.dtype(0))),
               [=](const Task& task, int64_t first, int64_t last) { rows(task, loop, classes, first, last); });
}

const OpDef& sparse_cross_entropy_op() {
  const auto rows = [](RowContext& c) {
    c.split(1);
    return rows_of_first_input(c);
  };
  static const OpDef op = {
      .name = "SparseSoftmaxCrossEntropyWithLogits",
      .signature = "features: T, labels: Tlabels -> loss: T, backprop: T; T: float, Tlabels: index",
      .infer = infer_sparse_cross_entropy,
      .prepare = prepare_sparse_cross_entropy,
      .rows = rows};
  return op;
}

const OpDef& cross_entropy_op() {
  const auto infer = [](InferContext& c) {
    const Extents shape = c.broadcast(c.shape(0), c.shape(1));
    if (shape.size() != 2) c.fail("the logits and labels must be matrices, or broadcast to one");
    c.set(0, {shape[0]});
    c.set(1, shape);
  };
  const auto expand = [](const Node& node) {
    const Output labels = node.inputs()[1];
    const Output logits = broadcast_to(node.inputs()[0], shape_of(node.inputs()[0] + labels));
    return Outputs{-reduce_sum(multiply_no_nan(log_softmax(logits), labels), {.axes = {1}}), softmax(logits) - labels};
  };
  static const OpDef op = {.name = "SoftmaxCrossEntropyWithLogits",
                           .signature = "features: T, labels: T -> loss: T, backprop: T; T: float",
                           .infer = infer,
                           .expand = expand};
  return op;
}

// Applies the loss `op`, which takes a matrix, to each row along the last axis of `logits`. `label_axes` is 0 for
// integer labels, and 1 for a weight for each class.
Output loss_of_rows(const OpDef& op, const Output& logits, const Output& labels, int label_axes) {
  const int rank = logits.shape().rank();
  if (rank == 0 || rank == 2 || labels.shape().rank() != rank - 1 + label_axes)
    return apply_op(op, {logits, labels})[0];
  const std::vector<Input> extents = dims_of(logits, 0, rank - 1);
  const auto flat = [&](const Output& x) {
    std::vector<Input> matrix = dims_of(x, rank - 1);
    matrix.insert(matrix.begin(), product_of(extents));
    return reshape(x, matrix);
  };
  // Broadcasting to the logits' extents refuses labels that have the right size but another shape.
  const Output spread = broadcast_to(labels, dims_of(logits, 0, labels.shape().rank()));
  return reshape(apply_op(op, {flat(logits), flat(label_axes == 0 ? reshape(spread, shape_of(labels)) : spread)})[0],
                 extents);
}

}  // namespace

void add_softmax_ops(OpTable& ops) {
  for (const OpDef* op : {&softmax_op(), &log_softmax_op(), &sparse_cross_entropy_op(), &cross_entropy_op()})
    ops.add(*op);
}

}  // namespace detail

Output softmax(Input logits) { return apply_op(detail::softmax_op(), {logits})[0]; }

Output log_softmax(Input logits) { return apply_op(detail::log_softmax_op(), {logits})[0]; }

Output sparse_softmax_cross_entropy(Input logits, Input labels) {
  const Outputs in = Inputs{logits, labels}.outputs();
  return detail::loss_of_rows(detail::sparse_cross_entropy_op(), in[0], in[1], 0);
}

Output softmax_cross_entropy(Input logits, Input labels) {
  const Output scores = logits.output_in(Inputs{logits, labels}.graph());
  return detail::loss_of_rows(detail::cross_entropy_op(), scores, labels.output_like(scores), 1);
}

}  // namespace symgrad
