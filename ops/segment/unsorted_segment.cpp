#include <numeric>

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../../autodiff/compiler/kernels/lowering.hpp"
#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/graph/partial_sums.hpp"
#include "../elementwise/map_ops.hpp"
#include "../op_table.hpp"
#include "segment.hpp"
#include "segment_parts.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

void infer_unsorted_sum(InferContext& c) {
  c.require_rank_at_least(0, c.rank(1));
  c.same(Extents(c.shape(0).begin(), c.shape(0).begin() + c.rank(1)), c.shape(1), "the first extents of data and ids");
  Extents shape = {c.scalar(2)};
  if (known_less(shape[0], 0)) c.fail("num_segments must not be negative, but is {}", shape[0].value());
  shape.append(c.shape(0), c.rank(1));
  c.set(0, shape);
}

// A counting sort. `starts` has room for segments + 2 entries.
template <class Id>
void sort_by_segment(const Task& task, int64_t count, int64_t segments, int64_t* sources, int64_t* starts) {
  const Id* ids = task.input<Id>(1);
  std::fill_n(starts, segments + 2, 0);
  for (int64_t i = 0; i < count; ++i) {
    if (ids[i] >= segments) refuse_index(task, "segment_ids", i, ids[i], segments);
    if (ids[i] >= 0) ++starts[int64_t{ids[i]} + 2];
  }
  std::partial_sum(starts, starts + segments + 2, starts);
  for (int64_t i = 0; i < count; ++i) {
    if (ids[i] >= 0) sources[starts[int64_t{ids[i]} + 1]++] = i;
  }
}

// Each chunk of entries accumulates into a table of its own, which needs no sort. The table is float64, since one
// segment may get all the entries.
template <class T, class Id>
void prepare_sum_in_tables(PrepareContext& c, int64_t count, int64_t segments, int64_t width) {
  const int64_t elements = segments * width;
  constexpr int64_t least_entries = 4096;
  constexpr int64_t least_entries_per_segment = 8;  // To pay for clearing a table and adding it up.
  const int64_t chunks = ceil_div(count, std::max(least_entries, least_entries_per_segment * segments));
  const SummedOutput total(c, chunks);
  c.scratch(elements * size_of(DType::float64));
  c.parallel(chunks, static_cast<double>(count * (1 + width)), [=](const Task& task) {
    const T* data = task.input<T>(0);
    const Id* ids = task.input<Id>(1);
    auto* table = task.scratch<double>();
    std::fill_n(table, elements, 0);
    for (int64_t i = count * task.index() / chunks, end = count * (task.index() + 1) / chunks; i < end; ++i) {
      if (ids[i] >= segments) refuse_index(task, "segment_ids", i, ids[i], segments);
      for (int64_t j = 0; j < width && ids[i] >= 0; ++j) table[ids[i] * width + j] += data[i * width + j];
    }
    std::copy_n(table, elements, reinterpret_cast<T*>(total.part(task, task.index())));
  });
  total.add_total_stage(c);
}

// True if the rows are too short for vectors, and many of them share a table that stays in the cache.
bool suits_tables(int64_t count, int64_t segments, int64_t width) {
  constexpr int64_t most_width = 4;
  constexpr int64_t most_segments = 8192;
  return width > 0 && width <= most_width && segments > 0 && segments <= most_segments && count >= 4 * segments;
}

void prepare_unsorted_sum(PrepareContext& c) {
  const int64_t count = c.shape(1).elements();
  const int64_t segments = c.output_shape(0)[0];
  const int64_t width = product(c.output_shape(0), 1, c.output_shape(0).rank());
  if (is_float(c.dtype(0)) && suits_tables(count, segments, width)) {
    return with_float(c.dtype(0), [&]<class T>(T) {
      with_index(c.dtype(1), [&]<class Id>(Id) { prepare_sum_in_tables<T, Id>(c, count, segments, width); });
    });
  }
  const int64_t sources = c.workspace(count * size_of(DType::int64));
  const int64_t starts = c.workspace((segments + 2) * size_of(DType::int64));
  const auto sort = with_index(c.dtype(1), []<class Id>(Id) { return &sort_by_segment<Id>; });
  c.serial(static_cast<double>(2 * count + segments), [=](const Task& task) {
    sort(task, count, segments, task.workspace<int64_t>(sources), task.workspace<int64_t>(starts));
  });
  add_row_sums(c, kernels<RowSumKernels>().for_dtype(c.dtype(0)), count, [=](const Task& task) {
    return RowSums{task.input(0),    width, task.workspace<int64_t>(sources), task.workspace<int64_t>(starts), nullptr,
                   SegmentScale::sum};
  });
}

// Adds the rows of input `data` to those of `target` that the ids in input 1 name. A row with a negative id adds zeros.
void lower_row_sums(LowerContext& c, KernelValues::Id target, int data) {
  Lowering& to = c.to;
  const int64_t rows = c.output_shape(0)[0];
  Dims row = c.output_shape(0).dims();
  row[0] = 1;
  const int64_t width = Shape::of(row).elements();
  const KernelValues::Id terms = to.reshaped(c.input(data), {c.shape(1).elements(), width});
  KernelValues::Starts starts = to.origin(row.size());
  for (int64_t i = 0; i < c.shape(1).elements(); ++i) {
    const Ref zero = to.code.constant(c.dtype(1), 0);
    const Ref id = to.element(c.input(1), i);
    const Ref counts = to.apply(map_instruction("GreaterEqual", c.dtype(1)), {id, zero}, DType::boolean);
    starts[0] = to.code.to_index(to.apply(map_instruction("Maximum", c.dtype(1)), {id, zero}));
    c.require(starts[0], rows, "segment_ids[{1}] = {0} is not in [0, {2})", {i, rows});
    const KernelValues::Id given = to.read(terms, {to.code.index(i), to.code.index(0)}, {1, width});
    if (!to.is_small(given)) {
      to.code.begin_loop(to.code.to_index(counts), {}, true);
      to.write(target, starts, to.reshaped(given, Shape::of(row)), true);
      to.code.end_loop();
      continue;
    }
    List<Ref> kept = to.elements(given);
    for (Ref& term : kept)
      term = to.apply(map_instruction("SelectV2", c.dtype(0)), {counts, term, to.code.constant(c.dtype(0), 0)});
    to.write(target, starts, to.from_scalars(c.dtype(0), Shape::of(row), kept), true);
  }
}

bool has_few_rows_to_add(const LowerContext& c) {
  const Shape& shape = c.output_shape(0);
  return is_float(c.dtype(0)) && shape.elements() > 0 &&
         is_worth_unrolling(c.shape(1).elements(), {shape.elements() / shape[0]});
}

bool lower_unsorted_sum(LowerContext& c) {
  if (!has_few_rows_to_add(c) || c.node_data().dependence.is_dynamic) return false;
  c.set_copy(c.to.broadcast(c.to.scalar(c.dtype(0), c.to.code.constant(c.dtype(0), 0)), c.output_shape(0)));
  lower_row_sums(c, c.results[0], 0);
  return true;
}

void infer_add_to_rows(InferContext& c) {
  Extents shape = c.shape(1);
  shape.append(c.shape(0), 1);
  c.same(shape, c.shape(2), "the shapes of the ids' rows and of data");
  same_as_input(c);
}

void prepare_add_to_rows(PrepareContext& c) {
  prepare_first_input(c);
  const DType dtype = c.dtype(0);
  const int64_t count = c.shape(1).elements();
  const int64_t rows = c.shape(0)[0];
  const int64_t width = product(c.shape(0), 1, c.shape(0).rank());
  const double cost = static_cast<double>(count) * (4 + costs::partial_sum_cost * static_cast<double>(width));
  c.serial(cost, [=, id_dtype = c.dtype(1), add = kernels<ReduceKernels>().accumulate](const Task& task) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t id = index_at(task.input(1), id_dtype, i);
      if (id >= rows) refuse_index(task, "segment_ids", i, id, rows);
      if (id >= 0)
        add(dtype, task.output(0) + id * width * size_of(dtype), task.input(2) + i * width * size_of(dtype), width);
    }
  });
}

bool lower_add_to_rows(LowerContext& c) {
  if (has_few_rows_to_add(c)) lower_row_sums(c, c.updated(), 2);
  return has_few_rows_to_add(c);
}

// Adds the rows to `base` in place, but only inside a loop. Elsewhere the plain kernel is as fast, and runs on all
// threads.
std::optional<Output> add_unsorted_sum_to(const Node& node, const Output& base) {
  static const OpDef op = {
      .name = "AddToRows",
      .signature = "base: T, segment_ids: Tindices, data: T -> output: T; T: float, Tindices: index",
      .infer = infer_add_to_rows,
      .prepare = prepare_add_to_rows,
      .engine = Engine{.lower = lower_add_to_rows, .updates_first_input = true, .adds_to_first_input = true}};
  if (Handles::graph(node).loop_indices.empty()) return {};
  return apply_op(op, {base, node.inputs()[1], node.inputs()[0]})[0];
}

const OpDef& unsorted_sum_op() {
  static const OpDef op = {.name = "UnsortedSegmentSum",
                           .signature =
                               "data: T, segment_ids: Tindices, num_segments: Tnumsegments -> output: T; "
                               "T: number, Tindices: index, Tnumsegments: index",
                           .infer = infer_unsorted_sum,
                           .prepare = prepare_unsorted_sum,
                           .engine = Engine{.lower = lower_unsorted_sum, .add_to = add_unsorted_sum_to}};
  return op;
}

}  // namespace

void add_unsorted_segment_ops(OpTable& ops) { ops.add(unsorted_sum_op()); }

}  // namespace detail

Output unsorted_segment_sum(Input data, Input segment_ids, Input num_segments) {
  return apply_op(detail::unsorted_sum_op(), {data, segment_ids, num_segments})[0];
}

}  // namespace symgrad
