#include "runner.hpp"

#include <algorithm>
#include <unordered_set>

#include "../compiler/chain_writes.hpp"
#include "../compiler/compile.hpp"
#include "../compiler/recorder.hpp"
#include "../cpu/float_mode.hpp"
#include "../graph/core_ops.hpp"
#include "inspect/guards.hpp"
#include "inspect/non_finite.hpp"

namespace symgrad::detail {
namespace {

constexpr int extent_is_one = -1;

class PoolLoan {
 public:
  explicit PoolLoan(SessionState& session)
      : session_(session),
        is_granted_(session.pool.size() > 1 && !session.pool_is_taken.test_and_set(std::memory_order_acquire)) {}
  ~PoolLoan() {
    if (is_granted_) session_.pool_is_taken.clear(std::memory_order_release);
  }
  PoolLoan(const PoolLoan&) = delete;
  PoolLoan& operator=(const PoolLoan&) = delete;

  ThreadPool* pool() const { return is_granted_ ? &session_.pool : nullptr; }

 private:
  SessionState& session_;
  bool is_granted_;
};

std::optional<RunPartner> find_partner(const GraphData& graph, const Request& request) {
  if (graph.partners.empty()) return {};
  std::vector<bool> is_needed(graph.nodes.size());
  const auto need = [&](Value value) {
    if (std::ranges::find(request.feeds, value) == request.feeds.end()) is_needed[value.node->id] = true;
  };
  std::ranges::for_each(request.fetches, need);
  for (const NodeData* target : request.targets) is_needed[target->id] = true;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!is_needed[node->id]) continue;
    std::ranges::for_each(node->inputs, need);
    for (const NodeData* control : node->controls) is_needed[control->id] = true;
  }
  const auto found = std::ranges::find_if(graph.partners, [&](const RunPartner& p) { return is_needed[p.node->id]; });
  return found == graph.partners.end() ? std::nullopt : std::optional(*found);
}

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
      fed_(request_.feeds.size()) {}

Runner::Runner(SessionState& session, Request request, std::vector<FedValue> fed)
    : session_(session), request_(std::move(request)), fed_(std::move(fed)) {}

Runner::Runner(const Runner& other) : Runner(other.session_, other.request_) {
  for (const Variant& v : other.variants_)
    variants_.push_back({v.pattern, v.plan, v.variables, v.run_counter, v.writes});
}

void Runner::check() {
  if (std::ranges::all_of(request_.feeds, [](Value feed) { return to_shape(feed.type().shape).is_known(); })) {
    variant();
    return;
  }
  Pruned pruned = prune(request_, feed_types());
  chain_writes(pruned.program);
}

void Runner::find_pattern() {
  pattern_.clear();
  distinct_extents_.clear();
  for (std::size_t feed = 0; feed < fed_.size() && session_.options.optimize; ++feed) {
    const Extents& declared = request_.feeds[feed].type().shape;
    for (int axis = 0; axis < declared.size(); ++axis) {
      if (declared[axis].is_known()) continue;
      const std::int64_t extent = fed_[feed].shape[axis];
      const auto place = std::ranges::find(distinct_extents_, extent) - distinct_extents_.begin();
      if (extent != 1 && place == std::ssize(distinct_extents_)) distinct_extents_.push_back(extent);
      pattern_.push_back(extent == 1 ? extent_is_one : static_cast<int>(place));
    }
  }
}

std::vector<ValueType> Runner::feed_types() const {
  std::vector<Extent> symbols;
  for (std::size_t i = 0; i < distinct_extents_.size(); ++i) symbols.push_back(Extent::symbol(true));
  std::vector<ValueType> types;
  auto entry = pattern_.begin();
  for (const Value feed : request_.feeds) {
    ValueType& type = types.emplace_back(ValueType{feed.type().dtype, feed.type().shape});
    for (Extent& extent : type.shape) {
      if (extent.is_known()) continue;
      extent = entry == pattern_.end() ? Extent::symbol() : *entry == extent_is_one ? 1 : symbols[*entry];
      if (entry != pattern_.end()) ++entry;
    }
    // A fed value that shapes were built on, such as a constant list of axes, is read again for each run.
    type.values.assign(feed.type().values.size(), Extent::opaque());
  }
  return types;
}

Runner::Variant Runner::compile_variant() const {
  Pruned pruned = prune(request_, feed_types());
  chain_writes(pruned.program);
  Variant variant = {.pattern = pattern_, .plan = nullptr, .variables = {}};
  std::unordered_map<const NodeData*, std::size_t> place_of;
  for (const NodeData* node : pruned.variables) {
    place_of[node] = variant.variables.size();
    variant.variables.push_back({node, &session_.storage_of(*node)});
  }
  // The use of the variable that is this input in a pass's graph, or null.
  const auto use_of = [&](const Program& program, Value input) -> VariableUse* {
    const auto found = input.node->op == &placeholder_op() ? place_of.find(input.node->origin) : place_of.end();
    const bool is_variable = found != place_of.end() && program.arguments[fed_.size() + found->second] == input;
    return is_variable ? &variant.variables[found->second] : nullptr;
  };
  for (const NodeData& node : pruned.program.graph->nodes) {
    if (node.op->writes.kind == Writes::Kind::initialize) use_of(pruned.program, node.inputs[0])->initializes = true;
  }
  const bool has_probed_bodies = add_probes(pruned.program, request_);
  if (session_.options.check_numerics && !request_.replays) pruned.program = add_guards(pruned.program);
  variant.plan = compile(std::move(pruned.program), {.optimize = session_.options.optimize && !has_probed_bodies});

  const Program& program = variant.plan->program;
  for (const Plan::Step& step : variant.plan->steps) {
    const Writes& writes = step.node->op->writes;
    for (int i = 0; i < step.node->input_count(); ++i) {
      VariableUse* use = use_of(program, step.node->inputs[i]);
      if (use == nullptr || !(step.runs || step.node->dependence.is_dynamic) || !step.node->reads_data(i)) continue;
      const bool is_target = i < step.node->written_variables();
      use->reads_value = use->reads_value || !is_target || writes.kind == Writes::Kind::update;
      use->needs_dense = use->needs_dense || !is_target || writes.first_packed < 0 || i < writes.first_packed;
      use->touches_all = use->touches_all || (is_target && !writes.is_sparse);
    }
  }
  for (const Program::Commit& commit : program.commits) {
    VariableUse& use = variant.variables[commit.argument - fed_.size()];
    use.is_written = variant.writes = true;
    // A later link of a chain could not tell, before the commit, what the earlier ones leave in packed storage.
    use.needs_dense = use.needs_dense || commit.value.node->inputs[commit.value.slot].node->op != &placeholder_op();
  }
  for (VariableUse& use : variant.variables) {
    if (use.node != session_.graph.run_counter || request_.replays) continue;
    use.is_written = use.needs_dense = variant.writes = true;
    variant.run_counter = use.storage;
  }
  return variant;
}

Runner::Variant& Runner::variant() {
  for (Variant& known : variants_) {
    if (known.pattern == pattern_) return known;
  }
  return variants_.emplace_back(compile_variant());
}

Runner Runner::for_replay() const {
  if (partner_) fail<FailedPrecondition>("a run that other processes take part in cannot be replayed");
  return {session_, {request_.feeds, request_.fetches, request_.targets, {}, true}, fed_};
}

void Runner::run(ResultSink& results, Observer* observer) {
  try {
    lock_and_execute(results, observer);
  } catch (const NonFinite&) {
    if (!session_.options.check_numerics || request_.replays || partner_) throw;
    if (const auto source = find_non_finite_source(*this)) throw NonFinite(explain(*source));
    throw;
  }
}

// Returns the values that the observer has put in their place.
std::vector<Tensor> Runner::show_arguments(Variant& variant, Observer& observer) const {
  const std::unordered_set<Value, ValueHash> watched(request_.watched.begin(), request_.watched.end());
  std::vector<Tensor> replacements;
  observer.begin();
  for (std::size_t i = 0; i < fed_.size() + variant.variables.size(); ++i) {
    const VariableUse* use = i < fed_.size() ? nullptr : &variant.variables[i - fed_.size()];
    const Value value = use == nullptr ? request_.feeds[i] : Value{const_cast<NodeData*>(use->node)};
    if (!request_.replays && !watched.contains(value)) continue;
    std::optional<Tensor> tensor;
    if (use == nullptr) tensor = borrow_bytes(value.type().dtype, fed_[i].shape, fed_[i].data);
    if (use != nullptr && use->storage->is_initialized()) tensor = use->storage->read();
    if (const std::optional<Tensor> other = observer.see_argument(value, tensor ? &*tensor : nullptr)) {
      variant.executable->move_argument(static_cast<int>(i), bytes_of(replacements.emplace_back(*other)));
    }
  }
  return replacements;
}

void Runner::lock_and_execute(ResultSink& results, Observer* observer) {
  find_pattern();
  Variant& chosen = variant();
  if (chosen.executable == nullptr) chosen.executable = std::make_unique<Executable>(chosen.plan);
  if (!chosen.writes) {
    const std::shared_lock lock(session_.variables_mutex);
    const auto must_change = [](const VariableUse& use) { return use.needs_dense && use.storage->is_packed(); };
    if (std::ranges::none_of(chosen.variables, must_change)) return execute(chosen, results, observer);
  }
  const std::unique_lock lock(session_.variables_mutex);
  execute(chosen, results, observer);
}

void Runner::execute(Variant& variant, ResultSink& results, Observer* observer) {
  Executable& executable = *variant.executable;
  int argument = 0;
  for (const FedValue& fed : fed_) executable.set_argument(argument++, fed.data, fed.shape);
  for (const VariableUse& use : variant.variables) {
    VariableStorage& storage = *use.storage;
    if (use.reads_value) require_initialized(storage, *use.node);
    if (use.initializes && storage.is_initialized()) {
      fail("{}: input is already initialized", located(use.node->location, describe(*use.node)));
    }
    if (use.is_written && (use.needs_dense || !storage.is_packed())) storage.make_writable(!use.touches_all);
    if (use.needs_dense) storage.make_dense(true);
    executable.move_argument(argument, storage.data());
    executable.set_storage(argument++, &storage);
  }
  const std::vector<Tensor> replacements =
      observer != nullptr ? show_arguments(variant, *observer) : std::vector<Tensor>();
  {
    const ObserverScope observed(observer);
    const FloatMode mode;
    const PoolLoan loan(session_);
    const RecordedRun recorded(session_.graph);
    executable.run(results, loan.pool(), partner_ ? partner_->agree : nullptr);
  }
  for (const VariableUse& use : variant.variables) {
    if (use.is_written) use.storage->mark_initialized();
  }
  if (variant.run_counter != nullptr) ++*reinterpret_cast<std::int64_t*>(variant.run_counter->data());
}

}  // namespace symgrad::detail
