#include "session.hpp"

#include <algorithm>

#include "../cpu/isa.hpp"
#include "../graph/core_ops.hpp"
#include "idle_budget.hpp"
#include "runner.hpp"

namespace symgrad {
namespace detail {
namespace {

constexpr int most_threads = 1024;

int thread_count(const SessionOptions& options) {
  if (options.threads < 0 || options.threads > most_threads) {
    fail("SessionOptions::threads must be from 0 to {}, not {}", most_threads, options.threads);
  }
  return options.threads > 0 ? options.threads : available_cores();
}

// Takes a runner for the request out of the Session's list while it lives, so that other threads make their own.
class BorrowedRunner {
 public:
  BorrowedRunner(SessionState& session, Request request) : session_(session) {
    const std::lock_guard lock(session.lists_mutex);
    const auto idle = std::ranges::find(session.idle_runners, request, &Runner::request);
    if (idle == session.idle_runners.end()) {
      own_.emplace_back(session, std::move(request));
    } else {
      own_.splice(own_.begin(), session.idle_runners, idle);
    }
  }
  ~BorrowedRunner() {
    const std::lock_guard lock(session_.lists_mutex);
    session_.idle_runners.splice(session_.idle_runners.begin(), own_);
    IdleBudget budget;
    for (auto runner = session_.idle_runners.begin(); runner != session_.idle_runners.end(); ++runner) {
      if (!budget.keeps_plans(runner->cache().plan_bytes())) {
        session_.idle_runners.erase(runner, session_.idle_runners.end());
        break;
      }
      if (!budget.keeps_memory(runner->cache().working_bytes())) runner->cache().release_memory();
    }
  }
  BorrowedRunner(const BorrowedRunner&) = delete;
  BorrowedRunner& operator=(const BorrowedRunner&) = delete;

  Runner* operator->() { return &own_.front(); }

 private:
  SessionState& session_;
  std::list<Runner> own_;
};

// Initializers see a run counter that no run has, and leave the real one alone. So a variable's first value does not
// depend on when it is initialized.
Tensor run_initializer(SessionState& session, Value initial) {
  if (const Tensor* constant = constant_of(initial)) return *constant;
  Request request = {{}, {initial}, {}};
  if (session.graph.run_counter != nullptr) request.feeds.push_back({session.graph.run_counter});
  Runner runner(session, request);
  if (!request.feeds.empty()) runner.match(0, -1);
  FreshResults results(1);
  runner.run(results);
  return results.tensors[0];
}

// What a variable starts as. One number everywhere stays one number, which takes no memory.
class FirstValue {
 public:
  FirstValue(SessionState& session, const VariableData& variable)
      : storage_(session.storage_of(*variable.node)), element_(uniform_element(variable.initial)) {
    if (element_ == nullptr) whole_ = run_initializer(session, variable.initial);
  }

  bool is_wanted() const { return !storage_.is_initialized(); }
  void store() const { element_ != nullptr ? storage_.fill(bytes_of(*element_)) : storage_.adopt(whole_); }

 private:
  VariableStorage& storage_;
  const Tensor* element_;
  Tensor whole_;
};

const NodeData& node_in(const SessionState& session, const Variable& variable, Location location) {
  set_current_location(location);
  require_in_graph(Output(variable), session.graph);
  return Handles::node(variable);
}

void require_rows(const NodeData& variable, const std::vector<std::int64_t>& rows) {
  if (variable.outputs[0].shape.empty()) fail("variable \"{}\" is a scalar, and has no rows", variable.name);
  const std::int64_t count = variable.outputs[0].shape[0].value();
  for (const std::int64_t row : rows) {
    if (row < 0 || row >= count) fail("row {} of variable \"{}\" is not in [0, {})", row, variable.name, count);
  }
}

}  // namespace

SessionState::SessionState(const Graph& handle, const SessionOptions& options)
    : handle(handle),
      graph(Handles::graph(handle)),
      options(options),
      run_counter(options.seed),
      pool(thread_count(options)) {}

SessionState::~SessionState() = default;

VariableStorage& SessionState::storage_of(const NodeData& variable) {
  const std::lock_guard lock(lists_mutex);
  const ValueType& type = variable.outputs[0];
  const auto [entry, is_new] = storages.try_emplace(&variable, type.dtype, to_shape(type.shape));
  if (is_new && &variable == graph.run_counter) entry->second.mark_initialized();
  return entry->second;
}

Tensor SessionState::read(const NodeData& variable, const VariableStorage& storage) {
  return &variable == graph.run_counter ? Tensor::scalar(run_counter.value(storage)) : storage.read();
}

void require_initialized(const VariableStorage& storage, const NodeData& variable) {
  if (storage.is_initialized()) return;
  fail<FailedPrecondition>(
      "attempting to use the uninitialized variable \"{}\"; call Session::initialize_variables()\n  {}", variable.name,
      located(variable.location, "it was made here"));
}

}  // namespace detail

using detail::node_in;

Session::Session(const Graph& graph, SessionOptions options, Location location) {
  detail::set_current_location(location);
  instruction_set();  // Refuses a bad SYMGRAD_ISA now, not in the middle of a run.
  state_ = std::make_shared<detail::SessionState>(graph, options);
}

Graph Session::graph() const { return state_->handle; }

int Session::threads() const { return state_->pool.size(); }

void Session::initialize_variables(Location location) {
  for (const detail::VariableData& variable : state_->graph.variables) {
    if (is_initialized(detail::Handles::wrap_variable(state_->graph, *variable.node), location)) continue;
    const detail::FirstValue value(*state_, variable);
    const detail::ChangingVariables changing(*state_);
    if (value.is_wanted()) value.store();
  }
}

void Session::reset_variables(const std::vector<Variable>& variables, Location location) {
  std::vector<detail::FirstValue> values;
  values.reserve(variables.size());
  for (const Variable& variable : variables) {
    values.emplace_back(*state_, state_->graph.variables[node_in(*state_, variable, location).variable]);
  }
  const detail::ChangingVariables changing(*state_);
  for (const detail::FirstValue& value : values) value.store();
}

bool Session::is_initialized(const Variable& variable, Location location) const {
  const detail::VariableStorage& storage = state_->storage_of(node_in(*state_, variable, location));
  const detail::VariableLock::Shared lock(state_->variable_lock, true);
  return storage.is_initialized();
}

std::vector<Tensor> Session::run(const std::vector<Feed>& feeds, const Inputs& fetches,
                                 const std::vector<Operation>& targets, const RunOptions& options, Location location) {
  detail::set_current_location(location);
  Inputs fed;
  for (const Feed& feed : feeds) fed.push_back(feed.target);
  detail::Request request = make_request(*state_, fed, fetches, targets);
  const debug::DebugOptions& watches = options.debug_options;
  const auto observer = watches.make_observer != nullptr ? watches.make_observer(watches, request) : nullptr;
  detail::BorrowedRunner runner(*state_, std::move(request));
  try {
    for (int i = 0; i < fed.size(); ++i) runner->match(i, feeds[i].value);
    detail::FreshResults results(fetches.size());
    runner->run(results, observer.get());
    return std::move(results.tensors);
  } catch (...) {
    runner->abandon();
    throw;
  }
}

Tensor Session::read(const Variable& variable, Location location) const {
  const detail::NodeData& node = node_in(*state_, variable, location);
  const detail::VariableStorage& storage = state_->storage_of(node);
  const detail::VariableLock::Shared lock(state_->variable_lock, true);
  require_initialized(storage, node);
  return state_->read(node, storage);
}

Tensor Session::read_rows(const Variable& variable, const std::vector<std::int64_t>& rows, Location location) const {
  const detail::NodeData& node = node_in(*state_, variable, location);
  const detail::VariableStorage& storage = state_->storage_of(node);
  detail::require_rows(node, rows);
  detail::Dims dims = storage.shape().dims();
  dims[0] = std::ssize(rows);
  Tensor result = detail::allocate_tensor(storage.dtype(), Shape::of(dims));
  const detail::VariableLock::Shared lock(state_->variable_lock, true);
  require_initialized(storage, node);
  std::byte* to = detail::bytes_of(result);
  for (const std::int64_t row : rows) {
    storage.read_rows(row, 1, to);
    to += storage.row_bytes();
  }
  return result;
}

void Session::write(const Variable& variable, const Argument& value, Location location) {
  const detail::NodeData& node = node_in(*state_, variable, location);
  detail::VariableStorage& storage = state_->storage_of(node);
  detail::FedValue fed;
  value.match(node, 0, fed);
  const Tensor owned = value.owned(storage.dtype(), fed);
  const detail::ChangingVariables changing(*state_);
  storage.adopt(owned);
}

void Session::write_rows(const Variable& variable, const std::vector<std::int64_t>& rows, const Argument& values,
                         Location location) {
  const detail::NodeData& node = node_in(*state_, variable, location);
  detail::VariableStorage& storage = state_->storage_of(node);
  detail::require_rows(node, rows);
  detail::FedValue fed;
  values.match_rows(node, std::ssize(rows), fed);
  const detail::ChangingVariables changing(*state_);
  require_initialized(storage, node);
  const std::int64_t row_bytes = storage.row_bytes();
  if (rows.empty() || row_bytes == 0) return;
  // Only these two can fail, and they leave the value as it is.
  storage.reserve_rows();
  if (!storage.is_packed()) storage.make_writable();
  const std::byte* from = fed.data;
  for (const std::int64_t row : rows) {
    std::copy_n(from, row_bytes, storage.is_packed() ? storage.touch(row) : storage.data() + row * row_bytes);
    from += row_bytes;
  }
}

}  // namespace symgrad
