#pragma once

#include <vector>

#include "../compiler/plan.hpp"
#include "../compiler/prune.hpp"
#include "session_state.hpp"

namespace symgrad::detail {

/// What a plan needs of one variable.
struct VariableUse {
  const NodeData* node;
  VariableStorage* storage;
  int argument;
  bool reads_value = false;
  bool is_written = false;
  bool initializes = false;
  bool needs_dense = false;
  bool touches_all = false;
  bool is_changed_early = false;  // In place before the commit, through its undo log.
};

/// One use for each variable of a program whose writes are chained. It tells which are initialized, which the passes
/// may hide, and leaves the rest to `note_reads_and_writes`.
std::vector<VariableUse> list_variable_uses(SessionState& session, const Pruned& pruned);

/// Completes the uses, from the plan that the program has become.
void note_reads_and_writes(const Plan& plan, std::vector<VariableUse>& uses);

}  // namespace symgrad::detail
