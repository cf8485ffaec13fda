#pragma once

#include "../load_state.hpp"

namespace symgrad::detail {

/// New storage for a variable that has more rows than `value`. The extra rows come from its initializer, which sees the
/// variables of `session` as `staged` will leave them.
VariableStorage load_grown(const StateValue& value, const VariableData& variable, const Session& session,
                           const StagedValues& staged);

}  // namespace symgrad::detail
