#include "batch_step.hpp"

#include <algorithm>

#include "../../autodiff/graph/add_node.hpp"
#include "../../ops/array/dims.hpp"
#include "../../ops/array/shape.hpp"

namespace symgrad::detail {

bool BatchStep::is_only_batched(int i) const {
  return std::ranges::count_if(inputs, &Rows::is_batched) == (is_batched(i) ? 1 : 0);
}

Output BatchStep::aligned(int i, int row_rank) const {
  return is_batched(i) ? with_row_rank(input(i), row_rank) : input(i);
}

Outputs BatchStep::all_as_given() const {
  Outputs values;
  for (const Rows& rows : inputs) values.push_back(rows.value);
  return values;
}

Outputs BatchStep::all_batched() const {
  Outputs values;
  for (const Rows& rows : inputs) values.push_back(batcher.batched(rows));
  return values;
}

Output BatchStep::zeros(DType dtype, const std::vector<Input>& extents) const {
  return broadcast_to((dtype == DType::boolean ? Input(false) : Input(0)).output_in(batcher.count().graph(), dtype),
                      extents);
}

Output BatchStep::blank_row(int i) const { return zeros(input(i).dtype(), dims_of(input(i), 1)); }

// Unless the extents are known, this builds the node for one blank row. Only its shape is read, so it never runs.
std::vector<Input> BatchStep::output_extents(int slot) const {
  if (const Shape shape = to_shape(node.outputs[slot].shape); shape.is_known() && node.dependence.through_ints == 0)
    return {shape.begin(), shape.end()};
  Outputs row = all_as_given();
  for (int i = 0; i < node.input_count(); ++i) {
    if (is_batched(i)) row[i] = blank_row(i);
  }
  return dims_of(clone(row)[slot]);
}

Outputs BatchStep::clone(const Outputs& operands) const {
  GraphData& graph = Handles::graph(batcher.count());
  std::vector<Value> values(operands.size());
  std::ranges::transform(operands, values.begin(), Handles::value);
  return Handles::wrap(graph, clone_node(graph, node, std::move(values)));
}

void BatchStep::apply(const Outputs& operands, bool is_batched) {
  std::ranges::transform(clone(operands), results.begin(),
                         [&](const Output& value) { return Rows{value, is_batched}; });
}

Output with_row_rank(const Output& x, int row_rank) {
  const int lacking = row_rank + 1 - x.shape().rank();
  if (lacking <= 0) return x;
  std::vector<Input> extents = dims_of(x);
  extents.insert(extents.begin() + 1, lacking, 1);
  return reshape(x, extents);
}

}  // namespace symgrad::detail
