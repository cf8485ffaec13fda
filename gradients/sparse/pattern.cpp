#include "pattern.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/node_map.hpp"
#include "../../autodiff/graph/reliance.hpp"
#include "walk.hpp"

namespace symgrad::detail::sparsity {
namespace {

/// Finds the constants whose elements may have shaped the pattern: indices, conditions, and floats with zeros.
class UsedConstants {
 public:
  explicit UsedConstants(const GraphData& graph) : used_(0, static_cast<int>(graph.nodes.size())) {}

  void observe(const NodeData& node, const Facts& inputs, const Facts& outputs) {
    if (std::ranges::all_of(outputs, [](const FactPointer& each) { return each->constant(); })) return;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Fact& input = *inputs[i];
      if (input.constant() == nullptr) continue;
      const bool is_any_number = is_float(input.type().dtype) && !node.has_body() && input.grid().is_uniform() &&
                                 input.grid()[0] == independent;
      if (!is_any_number) used_[*node.inputs[i].node] = true;
    }
  }

  void mark(Value x) {
    used_.sweep([&](NodeData& node, bool) {
      if (node.op == &constant_op() && Value{&node} != x) rely_on_elements({&node});
      if (node.op->shape_only_inputs != 0) return;
      for (const Value input : node.inputs) used_[*input.node] = true;
    });
  }

 private:
  NodeMap<bool> used_;
};

std::int64_t count_entries(const SetGrid& rows, const IndexSets& sets) {
  if (rows.is_uniform()) return rows.size() * sets.size(rows[0]);
  std::int64_t entries = 0;
  for (std::int64_t i = 0; i < rows.size(); ++i) entries += sets.size(rows[i]);
  return entries;
}

}  // namespace

Pattern Pattern::of(std::int64_t row_count, std::int64_t column_count,
                    std::vector<std::array<std::int32_t, 2>> entries) {
  std::ranges::sort(entries);
  entries.erase(std::unique(entries.begin(), entries.end()), entries.end());
  Pattern pattern = {column_count, std::vector<std::int64_t>(row_count + 1)};
  for (const auto [row, column] : entries) {
    ++pattern.starts[row + 1];
    pattern.columns.push_back(column);
  }
  std::partial_sum(pattern.starts.begin(), pattern.starts.end(), pattern.starts.begin());
  return pattern;
}

Pattern Pattern::transposed() const {
  Pattern result = {row_count(), std::vector<std::int64_t>(column_count + 1), columns};
  for (const std::int32_t column : columns) ++result.starts[column + 1];
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  std::vector<std::int64_t> next = result.starts;
  for (std::int32_t i = 0; i < row_count(); ++i) {
    for (const std::int32_t column : row(i)) result.columns[next[column]++] = i;
  }
  return result;
}

Pattern Pattern::mirrored() const {
  const Pattern other = transposed();
  Pattern result = {column_count};
  for (std::int64_t i = 0; i < row_count(); ++i) {
    std::ranges::set_union(row(i), other.row(i), std::back_inserter(result.columns));
    result.starts.push_back(std::ssize(result.columns));
  }
  return result;
}

std::int64_t elements_for_pattern(const Output& value, const Shape& shape) {
  if (!shape.is_known()) {
    fail(
        "a sparse derivative needs known extents, since its pattern is fixed when it is built, but {} has an unknown "
        "one",
        to_string(value));
  }
  if (shape.elements() > std::numeric_limits<std::int32_t>::max()) {
    fail<ResourceExhausted>("a sparse derivative takes values of fewer than 2^31 elements, not {}", to_string(value));
  }
  return shape.elements();
}

Pattern find_pattern(const Output& y, const Output& x, const GradientRegistry& registry) {
  GraphData& graph = Handles::graph(y);
  Walk walk = {registry};
  Pattern pattern = {elements_for_pattern(x, x.shape())};
  if (y.shape().is_known()) elements_for_pattern(y, y.shape());  // Refuses too many rows before the search.
  std::vector<Set> singles(pattern.column_count);
  for (std::int32_t i = 0; i < pattern.column_count; ++i) singles[i] = walk.sets.single(i);
  UsedConstants constants(graph);
  Route route({graph.shared_from_this(), {Handles::value(x)}, {Handles::value(y)}});
  const FactPointer result = route.run(walk, {make_fact(type_of(x), SetGrid(x.shape().dims(), singles))},
                                       std::bind_front(&UsedConstants::observe, &constants))[0];
  const std::int64_t rows = elements_for_pattern(y, to_shape(result->type().shape));
  const SetGrid& grid = result->grid();
  const std::int64_t entries = count_entries(grid, walk.sets);
  if (entries > most_entries) {
    fail<ResourceExhausted>(
        "the pattern of this {} by {} derivative has {} entries, but the limit is {}. Indices that are fed and ops "
        "without a known structure count as dense; if the matrix is sparser, give its pattern as an option",
        rows, pattern.column_count, entries, most_entries);
  }
  pattern.columns.reserve(entries);
  for (std::int64_t i = 0; i < rows; ++i) {
    walk.sets.list(grid[i], pattern.columns);
    pattern.starts.push_back(std::ssize(pattern.columns));
  }
  constants.mark(Handles::value(x));
  return pattern;
}

}  // namespace symgrad::detail::sparsity
