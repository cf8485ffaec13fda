#pragma once

#include <list>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>

#include "../cpu/thread_pool.hpp"
#include "../graph/node_data.hpp"
#include "session.hpp"
#include "storage.hpp"

namespace symgrad::detail {

class Runner;

/// What the handles of one Session share.
struct SessionState {
  SessionState(const Graph& handle, const SessionOptions& options);
  ~SessionState();

  /// The storage stays at this address. Use it under `variables_mutex`.
  VariableStorage& storage_of(const NodeData& variable);

  Graph handle;
  GraphData& graph;
  SessionOptions options;

  /// Shared by runs that only read variables.
  std::shared_mutex variables_mutex;

  /// A run that finds the pool taken works alone, which gives the same bits.
  std::atomic_flag pool_is_taken;
  ThreadPool pool;

  std::mutex lists_mutex;
  std::unordered_map<const NodeData*, VariableStorage> storages;
  std::list<Runner> idle_runners;  // Those of `Session::run`, the most recently used first.
};

struct SessionAccess {
  static SessionState& state(const Session& session) { return *session.state_; }
};

/// Throws FailedPrecondition unless the variable has a value.
void require_initialized(const VariableStorage& storage, const NodeData& variable);

}  // namespace symgrad::detail
