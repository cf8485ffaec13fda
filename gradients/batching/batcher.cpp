#include "batcher.hpp"

#include "../../ops/array/dims.hpp"
#include "../../ops/array/pad.hpp"
#include "../../ops/array/slice.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "row_by_row.hpp"
#include "row_function.hpp"
#include "rule_walk.hpp"
#include "rules/rules.hpp"

namespace symgrad::detail {

Reach reach_of_rows() {
  return Reach([](Value output, int input) { return !is_only_measured(*output.node, input); });
}

Reach::Flags batched_flags(const RowList& list) {
  Reach::Flags flags;
  for (const Rows& rows : list) flags.push_back(rows.is_batched);
  return flags;
}

Batcher::Batcher(Output count, const BatchingRegistry* registry)
    : count_(std::move(count)), registry_(batching_or_standard(registry)), reach_(reach_of_rows()) {}

std::vector<Input> Batcher::with_count(std::vector<Input> extents) const {
  const Extent count = type_of(count_).values.at(0);
  extents.insert(extents.begin(), count.is_known() ? Input(count.value()) : Input(count_));
  return extents;
}

Output Batcher::batched(const Rows& rows) const {
  return rows.is_batched ? rows.value : broadcast_to(rows.value, with_count(dims_of(rows.value)));
}

// A value that `Reach` found to be shared may still come batched, since the fallback loop stacks it. Its row 0 is then
// taken, after padding by one row in case there are none.
Output Batcher::batched_or_shared(const Rows& rows, bool is_batched) const {
  if (is_batched || !rows.is_batched) return is_batched ? batched(rows) : rows.value;
  std::vector<std::array<std::int64_t, 2>> paddings(rows.value.shape().rank());
  paddings[0][1] = 1;
  return pad(rows.value, paddings)[0];
}

Output Batcher::active_and(const Output& holds) const {
  return active_ != nullptr ? logical_and(active_->holds(), holds) : holds;
}

RowList Batcher::run_for(const ActiveRows& rows, const Body& body, RowList arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) arguments[i].when_idle = body.arguments[i];
  const ActiveRows* outer = set_active(&rows);
  RowList results = run(body, arguments);
  set_active(outer);
  return results;
}

RowList Batcher::run(const Body& body, const RowList& arguments) {
  if (std::optional<RowList> results = batch_by_rules(*this, body, arguments)) return std::move(*results);
  RowList usable = arguments;
  for (Rows& rows : usable) {
    if (active_ != nullptr && rows.is_batched) rows = {active_->without_idle(rows.value), true};
  }
  return row_by_row(count_, body, usable);
}

RowList Batcher::run(const FunctionOfRow& function, const RowList& arguments) {
  RowList given;
  const Closure closure = [&] {
    BodyBuilder builder(count_.graph());
    Outputs row;
    Outputs parameters;
    for (const Rows& rows : arguments) {
      row.push_back(rows.is_batched ? parameters.emplace_back(add_row_argument(builder, rows.value)) : rows.value);
      if (rows.is_batched) given.push_back(rows);
    }
    return builder.finish(parameters, function(row));
  }();
  for (const Output& capture : closure.captures) given.push_back({capture});
  return run(*closure.body, given);
}

}  // namespace symgrad::detail
