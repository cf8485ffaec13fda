#include "runner.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <unordered_set>

#include "../compiler/compile.hpp"
#include "../cpu/float_mode.hpp"
#include "../executor/recorder.hpp"
#include "../graph/imported_models.hpp"
#include "../graph/liveness.hpp"
#include "../graph/reliance.hpp"
#include "inspect/non_finite.hpp"
#include "transaction.hpp"

namespace symgrad::detail {
namespace {

std::optional<RunPartner> find_partner(GraphData& graph, const Request& request) {
  if (graph.partners.empty()) return {};
  std::vector<const NodeData*> roots(request.targets.begin(), request.targets.end());
  for (const Value fetch : request.fetches) {
    if (std::ranges::count(request.feeds, fetch) == 0) roots.push_back(fetch.node);
  }
  const NeededNodes needed = needed_by_run(graph, roots, request.feeds);
  const auto found =
      std::ranges::find_if(graph.partners, [&](const RunPartner& p) { return needed.contains(*p.node); });
  return found == graph.partners.end() ? std::nullopt : std::optional(*found);
}

std::vector<const NodeData*> roots_of(const Request& request) {
  std::vector<const NodeData*> roots(request.targets.begin(), request.targets.end());
  for (const Value fetch : request.fetches) roots.push_back(fetch.node);
  return roots;
}

[[noreturn]] void refuse_other_elements(const NodeData& fed, const NodeData& relying) {
  const std::string cause = &relying == &fed ? "its value" : "the shape of " + describe(relying);
  fail("{} cannot be fed another value than it has in the graph; make it a placeholder\n  {}", describe(fed),
       located(relying.location, "later nodes were built on " + cause));
}

/// While it lives, the memory that this thread retains is added to `bytes`.
class RetainedBytes {
 public:
  explicit RetainedBytes(std::int64_t& bytes) : bytes_(bytes), before_(retained_bytes()) {}
  ~RetainedBytes() { bytes_ += std::exchange(retained_bytes(), before_) - before_; }
  RetainedBytes(const RetainedBytes&) = delete;
  RetainedBytes& operator=(const RetainedBytes&) = delete;

 private:
  std::int64_t& bytes_;
  std::int64_t before_;
};

}  // namespace

Request make_request(const SessionState& session, const Inputs& feeds, const Inputs& fetches,
                     const std::vector<Operation>& targets) {
  const auto values_in_graph = [&](const Inputs& inputs) {
    std::vector<Value> values;
    for (const Input& input : inputs) {
      if (input.value() == nullptr) fail("a feed's target or a fetch must be a value of the graph, not a constant");
      require_in_graph(*input.value(), session.graph);
      values.push_back(Handles::value(*input.value()));
    }
    return values;
  };
  Request request = {values_in_graph(feeds), values_in_graph(fetches), {}};
  for (const Value feed : request.feeds) require_feedable(session.graph, feed);
  for (const Operation& target : targets) {
    require_in_graph(target, session.graph);
    request.targets.push_back(&Handles::node(target));
  }
  return request;
}

Runner::Runner(SessionState& session, Request request)
    : session_(session),
      request_(std::move(request)),
      partner_(find_partner(session.graph, request_)),
      relying_(find_reliance(session.graph, request_.feeds, roots_of(request_))),
      shape_checks_(std::make_shared<const ShapeChecks>(request_)),
      fed_(request_.feeds.size()) {}

Runner::Runner(const Runner& other)
    : session_(other.session_),
      request_(other.request_),
      partner_(other.partner_),
      relying_(other.relying_),
      shape_checks_(other.shape_checks_),
      fed_(other.fed_.size()),
      cache_(other.cache_) {}

Runner::Runner(const Runner& original, Request replay)
    : session_(original.session_),
      request_(std::move(replay)),
      shape_checks_(original.shape_checks_),
      fed_(original.fed_),
      run_number_(original.run_number_) {}

void Runner::check() {
  if (std::ranges::all_of(request_.feeds, [](Value feed) { return to_shape(feed.type().shape).is_known(); })) {
    pattern_.match(request_.feeds, fed_);
    cache_.find(session_, request_, pattern_);
    return;
  }
  program_for(request_, FeedPattern().types_of(request_.feeds));
}

void Runner::match(int feed, const Argument& value) {
  const Value target = request_.feeds[feed];
  FedValue& fed = fed_[feed];
  value.match(*target.node, target.slot, fed);
  if (relying_[feed] != nullptr && !has_known_elements(target, fed.data)) {
    refuse_other_elements(*target.node, *relying_[feed]);
  }
  if (target.node != session_.graph.run_counter) return;
  const std::int64_t key = session_.run_counter.key(*reinterpret_cast<const std::int64_t*>(fed.data));
  std::memcpy(fed.number, &key, sizeof(key));
  fed.data = fed.number;
}

Runner Runner::for_replay() const {
  if (partner_) fail<FailedPrecondition>("a run that other processes take part in cannot be replayed");
  return {*this, {request_.feeds, request_.fetches, request_.targets, {}, true}};
}

void Runner::run(ResultSink& results, Observer* observer) {
  pattern_.match(request_.feeds, fed_);
  try {
    execute(cache_.find(session_, request_, pattern_), results, observer);
  } catch (const NonFinite&) {
    if (!session_.options.check_numerics || request_.replays || partner_) throw;
    if (const auto source = find_non_finite_source(*this)) throw NonFinite(explain(*source));
    throw;
  }
}

void Runner::set_feeds(VariantCache::Entry& entry) {
  for (int i = 0; i < std::ssize(fed_); ++i) {
    if (entry.executable->set_argument(i, fed_[i].data, fed_[i].shape)) entry.has_checked_shapes = false;
  }
  if (!entry.has_checked_shapes) shape_checks_->run(fed_);
  entry.has_checked_shapes = true;
}

// Returns the values that the observer has put in their place.
std::vector<Tensor> Runner::show_arguments(const Variant& variant, Executable& executable, Observer& observer) const {
  const std::unordered_set<Value, ValueHash> watched(request_.watched.begin(), request_.watched.end());
  const auto is_shown = [&](Value value) { return request_.replays || watched.contains(value); };
  std::vector<Tensor> replacements;
  const auto show = [&](int argument, Value value, const std::optional<Tensor>& tensor) {
    if (const std::optional<Tensor> other = observer.see_argument(value, tensor ? &*tensor : nullptr)) {
      executable.move_argument(argument, bytes_of(replacements.emplace_back(*other)));
    }
  };
  observer.begin();
  for (int i = 0; i < std::ssize(fed_); ++i) {
    const Value feed = request_.feeds[i];
    if (is_shown(feed)) show(i, feed, borrow_bytes(feed.type().dtype, fed_[i].shape, fed_[i].data));
  }
  for (const VariableUse& use : variant.variables) {
    const Value variable = {const_cast<NodeData*>(use.node)};
    if (!is_shown(variable)) continue;
    show(use.argument, variable, use.storage->is_initialized() ? std::optional(use.storage->read()) : std::nullopt);
  }
  if (variant.run_counter && is_shown({session_.graph.run_counter})) {
    show(variant.run_counter->argument, {session_.graph.run_counter}, Tensor::scalar(run_number_.value()));
  }
  return replacements;
}

void Runner::execute(VariantCache::Entry& entry, ResultSink& results, Observer* observer) {
  using Clock = std::chrono::steady_clock;
  const Variant& variant = *entry.variant;
  running_ = &variant;
  const RetainedBytes retained(entry.working_bytes);
  if (entry.executable == nullptr) entry.executable = std::make_unique<Executable>(variant.plan);
  Executable& executable = *entry.executable;
  set_feeds(entry);

  Transaction transaction(session_, variant, executable, partner_ ? &*partner_ : nullptr, was_brief_);
  if (variant.run_counter) {
    if (!request_.replays) run_number_ = transaction.take_run_number();
    if (!run_number_) run_number_ = session_.run_counter.value(*variant.run_counter->storage);
    random_key_ = session_.run_counter.key(*run_number_);
    executable.move_argument(variant.run_counter->argument, reinterpret_cast<const std::byte*>(&random_key_));
  }
  const std::vector<Tensor> replacements =
      observer != nullptr ? show_arguments(variant, executable, *observer) : std::vector<Tensor>();
  const bool holds_up_commits = !variant.writes && !variant.variables.empty();
  const Clock::time_point start = holds_up_commits ? Clock::now() : Clock::time_point();
  transaction.start();
  {
    const FloatMode mode;
    const ObserverScope observed(observer, mode);
    const RecordedRun recorded(session_.graph);
    executable.run(results, session_.pool.size() > 1 ? &session_.pool : nullptr, &transaction);
  }
  transaction.finish();
  if (holds_up_commits) was_brief_ = Clock::now() - start < VariableLock::brief_read;
}

}  // namespace symgrad::detail
