#pragma once

#include <memory>
#include <span>
#include <vector>

#include "../compiler/executable.hpp"
#include "../compiler/prune.hpp"
#include "inspect/probes.hpp"
#include "session_state.hpp"

namespace symgrad::detail {

/// Repeats one request: it checks the feeds, picks or compiles a plan for them, and runs that on the variables.
class Runner {
 public:
  Runner(SessionState& session, Request request);
  /// Shares the plans, but no memory.
  Runner(const Runner& other);

  const Request& request() const { return request_; }

  /// Throws what any run would, such as for a missing feed. If all extents are known, it compiles the plan.
  void check();

  /// `match` every feed, and then `run`.
  void match(int feed, const Argument& value) {
    value.match(*request_.feeds[feed].node, request_.feeds[feed].slot, fed_[feed]);
  }
  std::span<const FedValue> fed() const { return fed_; }
  /// A request that watches or replays needs an observer.
  void run(ResultSink& results, Observer* observer = nullptr);
  /// A runner that replays this one's request, with the feeds that it has matched.
  Runner for_replay() const;
  /// To be called while the exception of `match` or `run` is being handled.
  void abandon() const {
    if (partner_) partner_->abandon();
  }

 private:
  /// What a plan needs of one variable.
  struct VariableUse {
    const NodeData* node;
    VariableStorage* storage;
    bool reads_value = false;
    bool is_written = false;
    bool initializes = false;
    bool needs_dense = false;
    bool touches_all = false;
  };

  /// A plan holds for all feeds with one pattern: which of their unknown extents are 1, and which are equal.
  struct Variant {
    std::vector<int> pattern;
    std::shared_ptr<const Plan> plan;
    std::vector<VariableUse> variables;
    VariableStorage* run_counter = nullptr;
    bool writes = false;
    std::unique_ptr<Executable> executable = nullptr;
  };

  Runner(SessionState& session, Request request, std::vector<FedValue> fed);
  void find_pattern();
  std::vector<ValueType> feed_types() const;
  Variant& variant();
  Variant compile_variant() const;
  void lock_and_execute(ResultSink& results, Observer* observer);
  void execute(Variant& variant, ResultSink& results, Observer* observer);
  std::vector<Tensor> show_arguments(Variant& variant, Observer& observer) const;

  SessionState& session_;
  Request request_;
  std::optional<RunPartner> partner_;
  std::vector<FedValue> fed_;
  std::vector<int> pattern_;
  std::vector<std::int64_t> distinct_extents_;
  std::vector<Variant> variants_;
};

/// Checks that all belong to the Session's graph.
Request make_request(const SessionState& session, const Inputs& feeds, const Inputs& fetches,
                     const std::vector<Operation>& targets);

}  // namespace symgrad::detail
