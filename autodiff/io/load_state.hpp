// Giving many variables new values at once, all or nothing.
#pragma once

#include "../runtime/storage.hpp"
#include "state_value.hpp"

namespace symgrad::detail {

/// Reads all of `value`, which fits `variable`, piece by piece into new storage. Rows that equal the background value
/// are not stored, so untouched rows take no memory.
VariableStorage load(const StateValue& value, const VariableData& variable);

/// The storages of variables, each with the value that it is to get.
using StagedValues = std::vector<std::pair<VariableStorage*, VariableStorage>>;

/// Gives the variables their staged values, between two runs. It cannot fail.
void commit(SessionState& session, StagedValues& values);

}  // namespace symgrad::detail
