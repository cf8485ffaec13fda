// Giving many variables new values at once, all or nothing.
#pragma once

#include "../runtime/storage.hpp"
#include "state_value.hpp"

namespace symgrad::detail {

/// Reads all of `value`, which fits `variable`, piece by piece into new storage. What equals the background is left
/// out, so untouched rows take no more memory than they did where the value came from.
VariableStorage load(const StateValue& value, const VariableData& variable);

/// The storages of variables, each with the value that it is to get.
using StagedValues = std::vector<std::pair<VariableStorage*, VariableStorage>>;

/// Between two runs. It cannot fail.
void commit(SessionState& session, StagedValues& values);

}  // namespace symgrad::detail
