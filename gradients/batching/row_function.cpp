#include "row_function.hpp"

#include "../../autodiff/graph/reliance.hpp"
#include "../../ops/array/dims.hpp"
#include "../../ops/control/scan_builder.hpp"
#include "../../ops/elementwise/check.hpp"
#include "../../ops/state/state.hpp"
#include "batcher.hpp"

namespace symgrad::detail {

RowList rows_of_inputs(const Inputs& xs, std::string_view transform) {
  if (xs.size() == 0) fail("{} needs at least one value, whose first extent is the number of rows", transform);
  Outputs values = loop_inputs(xs);
  for (const Output& x : values) {
    if (x.shape().rank() == 0) fail("{} cannot run over the scalar {}", transform, to_string(x));
  }
  const auto with_rows_of = [&](const Output& x, const Output& other) {
    if (type_of(x).shape[0] == type_of(other).shape[0]) return x;
    if (x.shape()[0] != any && other.shape()[0] != any) {
      fail("{} needs the same number of rows in each value, but {} has {} and {} has {}", transform, to_string(x),
           x.shape()[0], to_string(other), other.shape()[0]);
    }
    std::vector<Input> extents = dims_of(x);
    extents[0] = dim(other, 0);
    return with_checked_shape(x, extents, fmt::format("the numbers of rows that {} gets", transform));
  };
  // The first value is checked against all, and then each against the first, so using any one runs every check.
  for (const Output& other : values) values[0] = with_rows_of(values[0], other);
  RowList rows;
  for (const Output& x : values) rows.push_back({with_rows_of(x, values[0]), true});
  return rows;
}

Output add_row_argument(BodyBuilder& builder, const Output& stack) {
  rely_in_body(Handles::graph(stack), Handles::value(stack));
  const Extents& shape = type_of(stack).shape;
  return builder.add_argument({stack.dtype(), Extents(shape.begin() + 1, shape.end())});
}

RowFunction::RowFunction(const FunctionOfRow& function, const RowList& rows, bool draws_per_row) {
  const Location location = current_location();
  BodyBuilder builder(rows[0].value.graph());
  Outputs arguments = {draws_per_row ? builder.add_loop_index() : builder.add_argument({DType::int64})};
  for (const Rows& each : rows) arguments.push_back(add_row_argument(builder, each.value));
  const Outputs results = function({arguments.begin() + 1, arguments.end()});
  set_current_location(location);
  closure_ = builder.finish(arguments, results);
}

RowList RowFunction::arguments(const RowList& rows, const Output& numbers) const {
  RowList all = {{numbers, true}};
  all.insert(all.end(), rows.begin(), rows.end());
  for (const Output& capture : closure_.captures) all.push_back({capture});
  return all;
}

Outputs RowFunction::on_rows(const RowList& rows, const Output& numbers, const BatchingRegistry* registry) const {
  const Location location = current_location();
  const Graph::NameScope scope = numbers.graph().scope("vmap");
  Batcher batcher(dim(rows[0].value, 0), registry);
  std::vector<Operation> effects;
  for (NodeData* control : closure_.controls) effects.push_back(Handles::wrap(Handles::graph(numbers), *control));
  const RowList results = batcher.run(body(), arguments(rows, numbers));
  set_current_location(location);
  Outputs stacks;
  for (const Rows& result : results) {
    stacks.push_back(effects.empty() ? batcher.batched(result) : with_effects(batcher.batched(result), effects));
  }
  return stacks;
}

}  // namespace symgrad::detail
