// What the library's own ops may do with their contexts, beyond what users' ops may. This header is not installed.
#pragma once

#include "op_def.hpp"

namespace symgrad::detail {

/// The private parts of the contexts.
struct ContextAccess {
  static std::vector<int>& split_inputs(RowContext& c) { return c.split_inputs_; }
  static int& first_summed(RowContext& c) { return c.first_summed_; }
  static std::int64_t& inner_rows(RowContext& c) { return c.inner_rows_; }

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

/// True if output 0 shares the memory of input 0. See `Engine::updates_first_input`.
inline bool is_in_place(const PrepareContext& c) { return ContextAccess::setup(c).is_in_place; }

/// Tells the profiler which kernel the last stage runs.
inline void show_in_plan(const PrepareContext& c, const loops::CompiledKernel* kernel) {
  ContextAccess::setup(c).kernel->stages.back().kernel = kernel;
}

/// The bytes of memory that a layout covers. A broadcast axis counts once.
double distinct_bytes(const Layout& layout);

/// Times the kernels that a task calls for other nodes, such as those in the step of a loop.
class CallTimer {
 public:
  virtual void start() = 0;
  virtual void stop(const NodeData& node, double flops, double bytes) = 0;

 protected:
  ~CallTimer() = default;
};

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
