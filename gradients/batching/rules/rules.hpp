// The library's batching rules. Like gradient rules, they build only ops that have rules of both kinds.
#pragma once

#include "../batch_step.hpp"

namespace symgrad::detail {

using StepRule = std::function<void(BatchStep&)>;

/// Gives each of these ops the rule.
void add_rule(BatchingRegistry& registry, std::initializer_list<std::string_view> ops, const StepRule& rule);

/// Returns `first` followed by the elements of an integer vector, such as a shape, as int64.
Output prepended(const Input& first, const Output& vector);

/// The one rule for all elementwise ops.
void batch_map(BatchStep& s);
/// Batches the op's expansion.
void batch_expansion(BatchStep& s);

void add_array_batching(BatchingRegistry& registry);
void add_index_batching(BatchingRegistry& registry);
void add_slice_batching(BatchingRegistry& registry);
void add_linalg_batching(BatchingRegistry& registry);
void add_spectral_batching(BatchingRegistry& registry);
void add_network_batching(BatchingRegistry& registry);
void add_random_batching(BatchingRegistry& registry);
void add_control_batching(BatchingRegistry& registry);

/// `registry`, or the standard one if it is null.
const BatchingRegistry& batching_or_standard(const BatchingRegistry* registry);

}  // namespace symgrad::detail
