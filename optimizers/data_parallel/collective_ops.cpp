#include "collective_ops.hpp"

#include <algorithm>

#include "../../autodiff/graph/node_data.hpp"
#include "../../autodiff/tensor/hash.hpp"
#include "exchange.hpp"

namespace symgrad::detail {
namespace {

// Equal on ranks that are at the same node of the same graph.
std::uint64_t node_subject(const PrepareContext& c) {
  return mix(subject_of(c.node_data().origin->name) + byte_size(c.output_dtype(0), c.output_shape(0)));
}

void meet(const Task& task, std::uint64_t subject) {
  if (pool_of(task) != nullptr) require_thread_support();
  vote(subject);
}

void prepare_all_sum(PrepareContext& c) {
  drive(c, [subject = node_subject(c), dtype = c.dtype(0), count = c.shape(0).elements()](const Task& task) {
    std::copy_n(task.input(0), count * size_of(dtype), task.output(0));
    meet(task, subject);
    sum_over_ranks(task.output(0), count, dtype);
  });
}

void infer_all_gather(InferContext& c) {
  const Ints counts = c.ints(1);
  Extents shape = c.shape(0);
  shape[0] = 0;
  for (int i = 0; i < counts.size(); ++i) shape[0] = shape[0] + counts[i];
  c.set(0, shape);
}

void prepare_all_gather(PrepareContext& c) {
  const std::span<std::int64_t> counts = c.array<std::int64_t>(rank_count());
  for (int i = 0; i < rank_count(); ++i) counts[i] = c.ints(1)[i].value();
  const std::int64_t row_bytes = product(c.shape(0), 1, c.shape(0).rank()) * size_of(c.dtype(0));
  drive(c, [=, subject = node_subject(c)](const Task& task) {
    meet(task, subject);
    gather_from_ranks(task.input(0), counts, row_bytes, task.output(0));
  });
}

Output apply_collective(const OpDef& op, const Inputs& inputs) {
  Output result = apply_op(op, inputs)[0];
  const auto agree = [] { vote(subject_of("commit")); };
  Handles::graph(result).partners.push_back({Handles::value(result).node, agree, report_failure});
  return result;
}

}  // namespace

Output all_sum(const Output& x, const Output& after) {
  static const OpDef op = {.name = "MpiAllSum",
                           .signature = "x: T, after: Tafter -> sum: T; T: float",
                           .infer = same_as_input,
                           .prepare = prepare_all_sum,
                           .pure = false};
  return apply_collective(op, {x, after});
}

Output all_gather(const Output& rows, const Output& counts, const Output& after) {
  static const OpDef op = {.name = "MpiAllGather",
                           .signature = "rows: T, counts: int64, after: Tafter -> all: T",
                           .infer = infer_all_gather,
                           .prepare = prepare_all_gather,
                           .pure = false};
  return apply_collective(op, {rows, counts, after});
}

}  // namespace symgrad::detail
