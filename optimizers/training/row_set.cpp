#include "row_set.hpp"

#include <algorithm>

#include "../../autodiff/graph/engine.hpp"
#include "../../autodiff/graph/op_def.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/array/gather.hpp"
#include "../../ops/state/state.hpp"

namespace symgrad::detail {
namespace {

// Merges from the back, so that no member is overwritten before it has moved.
void unite(std::int64_t* members, std::int64_t& count, std::span<const std::int64_t> given) {
  std::int64_t old = count;
  count += std::ranges::count_if(given, [&](auto row) { return !std::binary_search(members, members + old, row); });
  std::int64_t free = count;
  for (auto row = given.rbegin(); row != given.rend(); ++row) {
    while (old > 0 && members[old - 1] > *row) members[--free] = members[--old];
    if (old == 0 || members[old - 1] != *row) members[--free] = *row;
  }
}

void prepare_insert_rows(PrepareContext& c) {
  const std::int64_t room = c.shape(0).elements();
  const auto given = static_cast<std::size_t>(c.shape(2).elements());
  // The variables may have been written by hand.
  c.check([room](const Task& task) {
    const std::int64_t count = *task.input<std::int64_t>(1);
    const auto* rows = task.input<std::int64_t>(0);
    const bool fits = count >= 0 && count <= room && (count == 0 || (rows[0] >= 0 && rows[count - 1] < room));
    if (!fits || std::adjacent_find(rows, rows + count, std::greater_equal()) != rows + count)
      task.fail("the accumulator's list of rows was overwritten");
  });
  c.serial(20.0 * static_cast<double>(given), [given](const Task& task) {
    if (!*task.input<bool>(3)) return;
    unite(task.output<std::int64_t>(0), *task.output<std::int64_t>(1), {task.input<std::int64_t>(2), given});
  });
}

const OpDef& insert_rows_op() {
  const auto infer = [](InferContext& c) {
    c.set(0, c.shape(0));
    c.set(1, c.shape(1));
  };
  static const OpDef op = {
      .name = "InsertRows",
      .signature = "rows: int64, count: int64, indices: int64, is_wanted: bool -> new_rows: int64, new_count: int64",
      .infer = infer,
      .prepare = prepare_insert_rows,
      .pure = false,
      .engine = Engine{.writes = {.variables = [](const NodeContext&) { return 2; }, .is_sparse = true}}};
  return op;
}

}  // namespace

Output RowSet::members() const { return gather(rows, range(0, count)); }

Operation RowSet::insert(const Output& indices, const Output& is_wanted) const {
  return apply_op(insert_rows_op(), {rows, count, indices, is_wanted})[0];
}

Operation RowSet::clear() const { return assign(count, 0); }

}  // namespace symgrad::detail
