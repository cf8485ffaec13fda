#include "rules.hpp"

#include "../../../autodiff/graph/short_floats.hpp"
#include "../../../ops/array/join.hpp"
#include "../../../ops/array/shape.hpp"
#include "../../../ops/elementwise/elementwise.hpp"

namespace symgrad {
namespace detail {

void add_rule(BatchingRegistry& registry, std::initializer_list<std::string_view> ops, const StepRule& rule) {
  for (const std::string_view op : ops) registry.add(op, [rule](BatchContext& c) { rule(c.step()); });
}

Output prepended(const Input& first, const Output& vector) {
  return concat({expand_dims(first.output_in(vector.graph(), DType::int64), 0), cast<std::int64_t>(vector)}, 0);
}

void batch_map(BatchStep& s) {
  if (!s.node.dependence.broadcasts) return s.apply(s.all_batched());
  Outputs operands;
  for (int i = 0; i < s.node.input_count(); ++i) operands.push_back(s.aligned(i, s.node.outputs[0].shape.size()));
  s.apply(operands);
}

void batch_expansion(BatchStep& s) {
  s.apply_to_rows([&](const Outputs& row) { return expansion_of(s.clone(row)[0].node()); });
}

const BatchingRegistry& batching_or_standard(const BatchingRegistry* registry) {
  static const BatchingRegistry standard = [] {
    BatchingRegistry all;
    for (const auto add : {add_array_batching, add_index_batching, add_slice_batching, add_linalg_batching,
                           add_spectral_batching, add_network_batching, add_random_batching, add_control_batching}) {
      add(all);
    }
    // The extents of their results depend on the values of each row, or they serve only imported graphs.
    add_rule(all, {"Range", "Unique", "Where", "SparseReshape", "SparseFillEmptyRows", "BroadcastArgs"},
             [](BatchStep&) {});
    return all;
  }();
  return registry != nullptr ? *registry : standard;
}

}  // namespace detail

BatchingRegistry standard_batching() { return detail::batching_or_standard(nullptr); }

}  // namespace symgrad
