#pragma once

#include <list>
#include <mutex>
#include <unordered_map>

#include "../cpu/thread_pool.hpp"
#include "../graph/node_data.hpp"
#include "run_counter.hpp"
#include "session.hpp"
#include "storage.hpp"
#include "variable_lock.hpp"

namespace symgrad::detail {

class Runner;

/// What the handles of one Session share.
struct SessionState {
  SessionState(const Graph& handle, const SessionOptions& options);
  ~SessionState();

  /// The storage stays at this address. Use it under `variable_lock`.
  VariableStorage& storage_of(const NodeData& variable);
  /// The value of an initialized variable. It needs `variable_lock`.
  Tensor read(const NodeData& variable, const VariableStorage& storage);

  Graph handle;
  GraphData& graph;
  SessionOptions options;

  VariableLock variable_lock;
  RunCounter run_counter;
  ThreadPool pool;

  std::mutex lists_mutex;
  std::unordered_map<const NodeData*, VariableStorage> storages;
  std::list<Runner> idle_runners;  // Those of `Session::run`, the most recently used first.
};

/// While it lives, this thread may replace the values of variables, outside any run.
class ChangingVariables {
 public:
  explicit ChangingVariables(SessionState& session) : turn_(session.variable_lock), exclusive_(session.variable_lock) {
    session.run_counter.settle();
  }

 private:
  VariableLock::Turn turn_;
  VariableLock::Exclusive exclusive_;
};

struct SessionAccess {
  static SessionState& state(const Session& session) { return *session.state_; }
};

/// Throws FailedPrecondition unless the variable has a value.
void require_initialized(const VariableStorage& storage, const NodeData& variable);

}  // namespace symgrad::detail
