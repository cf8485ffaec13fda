#include "row_by_row.hpp"

#include "../../ops/array/gather.hpp"
#include "../../ops/control/scan_builder.hpp"
#include "../../ops/elementwise/check.hpp"
#include "../../ops/elementwise/elementwise.hpp"

namespace symgrad::detail {
namespace {

// Finds the results whose shapes depend on data. Shape rules give such an extent a new symbol each time that they run,
// so two runs of them disagree on it.
std::vector<int> uneven_results(const Body& body) {
  std::vector<ValueType> types;
  for (const Value argument : body.arguments) types.push_back(argument.type());
  const ScratchList<ValueType> first = infer_body(body, types);
  const ScratchList<ValueType> second = infer_body(body, types);
  std::vector<int> uneven;
  for (int i = 0; i < std::ssize(body.results); ++i) {
    if (!(first[i].shape == second[i].shape)) uneven.push_back(i);
  }
  return uneven;
}

}  // namespace

RowList row_by_row(const Output& count, const FunctionOfRow& function, const RowList& arguments) {
  ScanBuilder loop(count, false);
  Outputs row;
  for (const Rows& rows : arguments) row.push_back(rows.is_batched ? loop.add_slice(rows.value) : rows.value);
  RowList results;
  std::vector<int> stacks;
  for (const Output& result : function(row)) {
    results.push_back({result, loop.body().is_inside(result)});
    stacks.push_back(results.back().is_batched ? loop.add_stack(result) : -1);
  }
  loop.finish(true);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].is_batched) results[i].value = loop.stacked(stacks[i]);
  }
  return results;
}

RowList row_by_row(const Output& count, const Body& body, const RowList& arguments) {
  const Location location = current_location();
  const auto inlined = [&](const Outputs& row) { return InlinedBody(count.graph(), body, row).results(); };
  const std::vector<int> uneven = uneven_results(body);
  if (uneven.empty()) return row_by_row(count, inlined, arguments);
  // The first row tells the shape that all must have.
  const Output zero =
      checked(count * 0, count > 0, "there must be a row, since the shape of a result depends on its data");
  Outputs first;
  for (const Rows& rows : arguments) first.push_back(rows.is_batched ? gather(rows.value, zero) : rows.value);
  first = inlined(first);
  const auto of_equal_shapes = [&](const Outputs& row) {
    Outputs results = inlined(row);
    set_current_location(location);
    for (const int i : uneven) {
      const std::string what = fmt::format("rows of unequal length cannot be stacked, but the shapes of result {}", i);
      results[i] = with_checked_shape(results[i], shape_of(first[i]), what + " in the first row and in a later one");
    }
    return results;
  };
  return row_by_row(count, of_equal_shapes, arguments);
}

}  // namespace symgrad::detail
