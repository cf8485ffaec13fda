#include "forecaster.hpp"

#include <algorithm>
#include <map>

#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/io/step_forecaster.hpp"
#include "formula_probe.hpp"

namespace symgrad::detail {
namespace {

/// An optimizer's update of one variable. Its node has these inputs: the variable and its slots, the formula's gradient
/// (the direction), the formula's scalars and, if it is sparse, the indices.
struct NotedUpdate {
  std::string owner;
  const NodeData* node;
  /// The gradient, if the direction is another value that is computed from it, as Muon's is.
  std::optional<Value> gradient;

  int variables() const { return node->written_variables(); }
  bool is_sparse() const { return node->op->engine->writes.is_sparse; }
};

using NotedUpdates = std::vector<const NotedUpdate*>;
using ValuesByName = std::map<std::string_view, StateValue*>;

/// A run in a Session of its own, which shares the values of the variables that it needs and changes none.
class SideRun {
 public:
  SideRun(const Session& session, const std::vector<Feed>& feeds, const std::vector<Value>& fetches)
      : state_(SessionAccess::state(session)), feeds_(feeds), fetches_(Handles::wrap(state_.graph, fetches)) {
    std::vector<const NodeData*> roots;
    std::vector<Value> fed;
    roots.reserve(fetches.size());
    for (const Value fetch : fetches) roots.push_back(fetch.node);
    for (const Feed& feed : feeds) {
      require_in_graph(feed.target, state_.graph);
      fed.push_back(Handles::value(feed.target));
    }
    needed_by_run(state_.graph, roots, fed).sweep([&](NodeData& node) {
      if (node.variable >= 0) variables_.push_back(&node);
      const bool is_fed = std::ranges::count(fed, &node, &Value::node) > 0;
      needs_only_state_ = needs_only_state_ && (node.variable >= 0 || node.op->pure || is_fed);
    });
  }

  /// False if it needs a placeholder, or an op with effects.
  bool needs_only_state() const { return needs_only_state_; }

  std::vector<Tensor> run(int threads) const {
    if (fetches_.empty()) return {};
    Session side(state_.handle, {.threads = threads, .seed = state_.options.seed});
    for (NodeData* node : variables_) {
      const VariableStorage& storage = state_.storage_of(*node);
      if (storage.is_initialized())
        side.write(Handles::wrap_variable(state_.graph, *node), state_.read(*node, storage));
    }
    return side.run(feeds_, fetches_);
  }

 private:
  SessionState& state_;
  const std::vector<Feed>& feeds_;
  Outputs fetches_;
  std::vector<NodeData*> variables_;
  bool needs_only_state_ = true;
};

/// One call of `forecast`.
class Forecast {
 public:
  Forecast(const Session& session, std::vector<StateValue>& values, bool computes_directions)
      : session_(session), computes_directions_(computes_directions) {
    for (StateValue& value : values) values_[value.name] = &value;
  }

  bool covers(const NotedUpdate& update) const {
    const auto is_there = [&](Value input) { return values_.contains(input.node->name); };
    return std::all_of(update.node->inputs.begin(), update.node->inputs.begin() + update.variables(), is_there);
  }

  bool needs_direction(const NotedUpdate& update) const { return update.gradient && computes_directions_; }

  void with_batch(const NotedUpdates& updates, const std::vector<Feed>& batch) {
    measure(updates, SideRun(session_, batch, operands(updates, true)).run(session_.threads()), true);
  }

  /// A checkpoint must be saved even if no step could follow, so a failure only leaves the figures out.
  void from_state(const NotedUpdates& updates) try {
    GraphData& graph = SessionAccess::state(session_).graph;
    std::vector<Feed> zeros;
    for (const NotedUpdate* update : updates) {
      if (!needs_direction(*update)) continue;
      const DType dtype = update->gradient->type().dtype;
      const Shape shape = to_shape(update->node->outputs[0].shape);
      const Tensor gradient = TensorAccess::adopt(dtype, shape, allocate_zeros(byte_size(dtype, shape)));
      zeros.push_back({Handles::wrap(graph, *update->gradient), gradient});
    }
    const SideRun side(session_, zeros, operands(updates, false));
    if (side.needs_only_state()) measure(updates, side.run(zeros.empty() ? 1 : session_.threads()), false);
  } catch (const Error&) {
    for (const NotedUpdate* update : updates) value_of(*update, 0).next_step = {};
  }

 private:
  StateValue& value_of(const NotedUpdate& update, int variable) const {
    return *values_.at(update.node->inputs[variable].node->name);
  }

  // The inputs of the node that must be computed. Without a batch, a direction that is the gradient is zero.
  std::span<const Value> operands(const NotedUpdate& update, bool has_batch) const {
    const std::span<const Value> inputs(update.node->inputs.begin(), update.node->inputs.end());
    const std::span<const Value> all = inputs.subspan(update.variables());
    return has_batch || needs_direction(update) ? all : all.subspan(1, all.size() - (update.is_sparse() ? 2 : 1));
  }

  std::vector<Value> operands(const NotedUpdates& updates, bool has_batch) const {
    std::vector<Value> all;
    for (const NotedUpdate* update : updates) std::ranges::copy(operands(*update, has_batch), std::back_inserter(all));
    return all;
  }

  void measure(const NotedUpdates& updates, std::span<const Tensor> computed, bool has_batch) {
    for (const NotedUpdate* update : updates) {
      StepInputs inputs = {.scalars = computed.first(operands(*update, has_batch).size())};
      computed = computed.subspan(inputs.scalars.size());
      for (int i = 0; i < update->variables(); ++i) inputs.variables.push_back(&value_of(*update, i));
      if (has_batch || needs_direction(*update)) {
        inputs.direction = &inputs.scalars.front();
        if (update->is_sparse()) inputs.rows = &inputs.scalars.back();
        inputs.scalars = inputs.scalars.subspan(1, inputs.scalars.size() - (update->is_sparse() ? 2 : 1));
      }
      inputs.is_lazy = inputs.rows != nullptr && get_attr<bool>(*update->node, "lazy");
      inputs.has_batch = has_batch;
      NextStep& next = value_of(*update, 0).next_step;
      next = probes_.measure(*get_attr<BodyPointer>(*update->node, "formula"), inputs);
      if (update->gradient && inputs.direction == nullptr) next.relative.reset();
    }
  }

  const Session& session_;
  bool computes_directions_;
  ValuesByName values_;
  FormulaProbes probes_;
};

class Forecaster final : public StepForecaster {
 public:
  std::map<int, NotedUpdate> updates;  // By the id of the variable.

  void forecast(const Session& session, std::vector<StateValue>& values,
                const ForecastOptions& options) const override {
    Forecast forecast(session, values, options.computes_directions);
    NotedUpdates covered;
    for (const auto& [id, update] : updates) {
      if (forecast.covers(update)) covered.push_back(&update);
    }
    if (!options.batch.empty()) return forecast.with_batch(covered, options.batch);
    // One run gives all the scalars of an optimizer. A direction is as large as its variable, and so gets its own.
    std::map<std::string, NotedUpdates> by_owner;
    for (const NotedUpdate* update : covered) {
      forecast.needs_direction(*update) ? forecast.from_state({update}) : by_owner[update->owner].push_back(update);
    }
    for (const auto& [owner, same] : by_owner) forecast.from_state(same);
  }
};

}  // namespace

void note_update(const std::string& owner, const Variable& variable, const Gradient& gradient,
                 const std::optional<Operation>& update) {
  std::shared_ptr<StepForecaster>& forecaster = Handles::graph(variable.graph()).forecaster;
  if (forecaster == nullptr) forecaster = std::make_shared<Forecaster>();
  std::map<int, NotedUpdate>& updates = static_cast<Forecaster&>(*forecaster).updates;
  const NodeData& target = Handles::node(variable);
  updates.erase(target.id);
  if (!update || Handles::node(*update).inputs[0].node != &target) return;
  NotedUpdate noted = {owner, &Handles::node(*update)};
  if (!noted.is_sparse()) {
    const Value dense = Handles::value(gradient.dense());
    if (noted.node->inputs[noted.variables()] != dense) noted.gradient = dense;
  }
  updates.emplace(target.id, std::move(noted));
}

}  // namespace symgrad::detail
