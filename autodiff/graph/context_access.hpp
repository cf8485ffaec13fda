// What the library's own ops may do with their contexts, beyond what users' ops may. This header is not installed.
#pragma once

#include "op_def.hpp"

namespace symgrad::detail {

/// The private parts of the contexts.
struct ContextAccess {
  static std::vector<int>& split_inputs(RowContext& c) { return c.split_inputs_; }
  static bool sums_outputs(const RowContext& c) { return c.sums_outputs_; }

  static const PrepareContext::Setup& setup(const PrepareContext& c) { return c.setup_; }
  template <class Function>
  static void add_stage(PrepareContext& c, Stage::Kind kind, const Function& function) {
    c.add_stage(kind, 1, 0, function);
  }

  static const TaskFrame& frame(const Task& task) { return task.frame_; }
  static const Address& address(const Task& task, int input) { return task.operands_[input]; }
};

/// Whether the rule has called `split` so far.
inline bool splits_any_input(RowContext& c) { return !ContextAccess::split_inputs(c).empty(); }

/// False if the Session runs without compiler passes.
inline bool is_optimizing(const PrepareContext& c) { return ContextAccess::setup(c).optimizes; }

/// Lets each task of the last stage run as several parts, on a machine with cores to spare. However it is divided,
/// the results must have the same bits. See `Task::part`.
void allow_parts(const PrepareContext& c);

/// For a write: lets its first stage, which was just added and touches no variable, run before the commit.
inline void run_before_commit(const PrepareContext& c) {
  ContextAccess::setup(c).kernel->stages.back().precedes_commit = true;
}

/// Adds a call on the Session's calling thread that may use `pool_of` its task, to run a body.
template <class Function>
void drive(PrepareContext& c, const Function& function) {
  ContextAccess::add_stage(c, Stage::Kind::drive, function);
}

/// The threads that a `drive` stage may use, or null.
inline ThreadPool* pool_of(const Task& task) { return ContextAccess::frame(task).pool; }

/// In a row phase, the number of the tile; otherwise 0.
inline std::int64_t tile_of(const Task& task) { return ContextAccess::frame(task).tile; }

/// In a row phase, how many bytes of an input come before this tile; otherwise 0. For messages.
inline std::int64_t bytes_before_tile(const Task& task, int input) {
  return tile_of(task) * ContextAccess::address(task, input).tile_step;
}

/// The variable that a write changes in place through this input, or null if it works on a staged copy.
inline VariableStorage* written_storage(const Task& task, int input) {
  return ContextAccess::frame(task).storages[ContextAccess::address(task, input).base];
}

}  // namespace symgrad::detail
