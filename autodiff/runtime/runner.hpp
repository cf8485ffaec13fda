#pragma once

#include <optional>
#include <span>
#include <vector>

#include "inspect/probes.hpp"
#include "shape_checks.hpp"
#include "variant_cache.hpp"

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
  void match(int feed, const Argument& value);
  std::span<const FedValue> fed() const { return fed_; }
  /// A request that watches or replays needs an observer.
  void run(ResultSink& results, Observer* observer = nullptr);
  /// During a run: true if nothing can fail once this result is being written.
  bool is_certain(int result) const { return !partner_ && running_->is_certain[result]; }
  /// A runner that replays this one's request, with the feeds that it has matched and the random values that it drew.
  Runner for_replay() const;
  /// To be called while the exception of `match` or `run` is being handled.
  void abandon() const {
    if (partner_) partner_->abandon();
  }

  VariantCache& cache() { return cache_; }

 private:
  Runner(const Runner& original, Request replay);
  void set_feeds(VariantCache::Entry& entry);
  void execute(VariantCache::Entry& entry, ResultSink& results, Observer* observer);
  std::vector<Tensor> show_arguments(const Variant& variant, Executable& executable, Observer& observer) const;

  SessionState& session_;
  Request request_;
  std::optional<RunPartner> partner_;
  std::vector<const NodeData*> relying_;  // For each feed, what was built on its known elements, or null.
  std::shared_ptr<const ShapeChecks> shape_checks_;
  std::vector<FedValue> fed_;
  FeedPattern pattern_;
  VariantCache cache_;
  const Variant* running_ = nullptr;
  std::optional<std::int64_t> run_number_;  // The last run's number, if it drew random values.
  std::int64_t random_key_ = 0;
  bool was_brief_ = true;
};

/// Checks that all belong to the Session's graph.
Request make_request(const SessionState& session, const Inputs& feeds, const Inputs& fetches,
                     const std::vector<Operation>& targets);

}  // namespace symgrad::detail
