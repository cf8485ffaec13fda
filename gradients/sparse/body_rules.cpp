// Rules for loops, branches and custom gradients.
#include <algorithm>
#include <map>

#include "../../ops/control/if_builder.hpp"
#include "../../ops/control/scan_builder.hpp"
#include "twins.hpp"

namespace symgrad::detail::sparsity {
namespace {

using std::int64_t;

std::optional<bool> truth_of(const Fact& fact) {
  return fact.constant() != nullptr ? std::optional(fact.constant()->item<bool>()) : std::nullopt;
}

bool follow_if(RuleContext& c) {
  const Facts captures(c.inputs.begin() + first_if_capture, c.inputs.end());
  const auto run_branch = [&](bool taken) {
    std::shared_ptr<Route>& route = c.route_node.routes[taken ? 1 : 0];
    if (route == nullptr) route = std::make_shared<Route>(branch_of(c, taken), c.route_node.wanted);
    return route->run(c.walk, captures);
  };
  const std::optional<bool> predicate = truth_of(*c.inputs[0]);
  Facts results = run_branch(predicate.value_or(false));
  const Facts others = predicate ? Facts() : run_branch(true);
  for (std::size_t i = 0; i < others.size(); ++i) {
    if (others[i] != nullptr) results[i] = either_of(c.types[i], results[i], others[i], c.sets());
  }
  c.adopt(results);
  return true;
}

ValueType row_type(const ValueType& stack) { return {stack.dtype, {stack.shape.begin() + 1, stack.shape.end()}}; }

// The fact about that row of a stack or, if no row is given, one that holds for every row.
FactPointer row_of(const Fact& stack, std::optional<int64_t> row, IndexSets& sets) {
  const ValueType type = row_type(stack.type());
  const Dims dims = grid_dims(type.shape);
  if (!row || !stack.type().shape[0].is_known()) return fact_with(type, stack.grid(), sets);
  if (stack.constant() == nullptr) {
    return fact_with(type, stack.grid().strided(dims, repeating_strides(dims, dims.size()), *row * count_of(dims)),
                     sets);
  }
  const Tensor part = allocate_tensor(type.dtype, Shape::of(dims));
  std::copy_n(bytes_of(*stack.constant()) + *row * byte_size(part), byte_size(part), bytes_of(part));
  return make_fact(part);
}

/// Collects the facts about the rows of a loop's stack.
class Stack {
 public:
  explicit Stack(const ValueType& type) : type_(type), grid_(grid_dims(type.shape), always_zero) {}

  /// Adds the fact about that row or, if none is given, about any of the rows.
  void add(std::optional<int64_t> row, const Fact& fact, IndexSets& sets) {
    const Dims dims = grid_dims(row_type(type_).shape);
    if (!row || !type_.shape[0].is_known()) {
      grid_ = grid_.joined(fact.grid().spread(dims, sets).spread(grid_.dims(), sets), sets);
    } else {
      const SetGrid part = fact.grid().spread(dims, sets);
      for (int64_t i = 0; i < part.size(); ++i) grid_.assign(*row * part.size() + i, part[i]);
    }
    is_constant_ = is_constant_ && row && fact.constant() != nullptr && to_shape(type_.shape).is_known();
    if (!is_constant_) return;
    if (!constant_) constant_ = allocate_tensor(type_.dtype, to_shape(type_.shape));
    const Tensor& part = *fact.constant();
    std::copy_n(bytes_of(part), byte_size(part), bytes_of(*constant_) + *row * byte_size(part));
  }

  FactPointer finish(IndexSets& sets) const {
    return is_constant_ && constant_ ? make_fact(*constant_) : fact_with(type_, grid_, sets);
  }

 private:
  ValueType type_;
  SetGrid grid_;
  bool is_constant_ = true;
  std::optional<Tensor> constant_;
};

/// Interprets a Scan or a While: step by step while the steps are certain, and then to a fixed point.
class Loop {
 public:
  explicit Loop(RuleContext& c) : c_(c), layout_(c), route_(route_through_step(c.route_node)), arguments_(c.inputs) {
    const int results = static_cast<int>(c.attr<BodyPointer>("body")->results.size());
    for (int i = layout_.carries; i < results; ++i) {
      if (c.route_node.wanted[i]) stacks_.emplace(i, c.types[i]);
    }
    ++c.walk.open_loops;
  }
  ~Loop() { --c_.walk.open_loops; }
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  FactPointer& carry(int i) { return arguments_[ScanLayout::first_carry + i]; }

  void take_step(int64_t index) {
    run_step(index);
    for (int i = 0; i < layout_.carries; ++i) carry(i) = fitted(i, results_[i]);
  }

  /// Joins the carries' facts over any number of further steps, up to `most`, until they no longer change.
  void take_any_steps(int64_t most) {
    // Widening: a dependence that spreads by one element a step would need a step for each element to converge. So past
    // a budget of work, all elements of a carry that still changes get the union of its sets.
    constexpr int64_t free_steps = 32;
    constexpr int64_t most_work = int64_t{1} << 24;
    const int64_t nodes = std::ssize(c_.attr<BodyPointer>("body")->graph->nodes);
    int64_t work = 0;
    bool has_changed = true;
    for (int64_t step = 0; step < most && has_changed; ++step) {
      run_step(std::nullopt);
      has_changed = false;
      for (int i = 0; i < layout_.carries; ++i) {
        const ValueType& type = c_.types[i];
        FactPointer joined = either_of(type, carry(i), fitted(i, results_[i]), c_.sets());
        if (joined->is_same(*carry(i))) continue;
        work += step < free_steps ? 0 : joined->grid().size() * nodes;
        if (work > most_work) joined = fact_with(type, joined->grid().spread({}, c_.sets()), c_.sets());
        has_changed = has_changed || !joined->is_same(*carry(i));
        carry(i) = joined;
      }
    }
  }

  void finish() {
    for (int i = 0; i < layout_.carries; ++i) c_.outputs[i] = carry(i);
    for (const auto& [output, stack] : stacks_) c_.outputs[output] = stack.finish(c_.sets());
  }

 private:
  FactPointer fitted(int i, const FactPointer& next) const {
    const ValueType& type = c_.types[i];
    return to_shape(next->type().shape) == to_shape(type.shape) ? next : fact_with(type, next->grid(), c_.sets());
  }

  // Interprets one step, or reuses the last results if its arguments have not changed.
  void run_step(std::optional<int64_t> index) {
    arguments_[0] = index ? make_fact(Tensor::scalar(*index)) : make_fact(ValueType{DType::int64});
    bool is_new = previous_.empty();
    for (int i = 0; i < layout_.first_capture; ++i) {
      if (!route_.reads(i)) continue;
      if (layout_.is_slice(i)) arguments_[i] = row_of(*c_.inputs[i], index, c_.sets());
      is_new = is_new || !arguments_[i]->is_same(*previous_[i]);
    }
    if (is_new) results_ = route_.run(c_.walk, previous_ = arguments_);
    for (auto& [output, stack] : stacks_) stack.add(index, *results_[output], c_.sets());
  }

  RuleContext& c_;
  ScanLayout layout_;
  Route& route_;
  Facts arguments_, previous_, results_;
  std::map<int, Stack> stacks_;
};

constexpr int64_t no_bound = std::numeric_limits<int64_t>::max();

bool follow_scan(RuleContext& c) {
  Loop loop(c);
  if (const std::optional<std::vector<int64_t>> count = c.ints(0)) {
    const int64_t steps = (*count)[0];
    const bool is_reversed = c.attr<bool>("reverse");
    for (int64_t step = 0; step < steps; ++step) loop.take_step(is_reversed ? steps - 1 - step : step);
  } else {
    loop.take_any_steps(no_bound);
  }
  loop.finish();
  return true;
}

bool follow_while(RuleContext& c) {
  constexpr int64_t most_certain_steps = int64_t{1} << 22;  // A loop that never ends must not stop the build.
  const int64_t bound = c.ints(0).value_or(std::vector{no_bound})[0];
  Loop loop(c);
  int64_t step = 0;
  while (step < std::min(bound, most_certain_steps) && truth_of(*loop.carry(0)) == true) loop.take_step(step++);
  if (truth_of(*loop.carry(0)) == false) {
    c.outputs.back() = make_fact(Tensor::scalar(step));
  } else {
    loop.take_any_steps(bound - step);
  }
  loop.finish();
  return true;
}

bool depends_on_x(const FactPointer& fact) {
  if (!is_float(fact->type().dtype) || fact->constant() != nullptr) return false;
  const SetGrid& grid = fact->grid();
  for (int64_t i = 0; i < (grid.is_uniform() ? 1 : grid.size()); ++i) {
    if (grid[i] > independent) return true;
  }
  return false;
}

// The pattern of the op is the transpose of that of its gradient rule, as a function of the incoming gradients.
bool follow_gradient_rule(RuleContext& c) {
  if (std::ranges::none_of(c.inputs, depends_on_x)) return follow_expansion(c);
  std::shared_ptr<Route>& route = c.route_node.routes[1];
  if (route == nullptr) {
    GradientBody rule = gradient_body(c);
    route = std::make_shared<Route>(std::move(rule.body), rule.has_gradient);
  }
  Facts arguments = c.inputs;
  for (FactPointer& argument : arguments) {
    if (depends_on_x(argument)) argument = make_fact(argument->type());
  }
  std::int32_t elements = 0;  // Numbers the elements of all outputs consecutively.
  for (const ValueType& type : c.types) {
    if (!is_float(type.dtype)) continue;
    std::vector<Set> sets(count_of(grid_dims(type.shape)));
    for (Set& set : sets) set = c.sets().single(elements++);
    arguments.push_back(make_fact(type, SetGrid(grid_dims(type.shape), sets)));
  }
  const Facts gradients = route->run(c.walk, arguments);
  std::map<Set, std::vector<Set>> sources;  // The input elements' sets, by the output elements they reach.
  for (int k = 0; k < std::ssize(gradients); ++k) {
    if (gradients[k] == nullptr) continue;
    const SetGrid& input = c.grid(k);
    const SetGrid reached = gradients[k]->grid().spread(input.dims(), c.sets());
    for (int64_t i = 0; i < input.size(); ++i) {
      if (input[i] > independent) sources[reached[i]].push_back(input[i]);
    }
  }
  std::vector<Set> sets(elements, independent);
  std::vector<std::int32_t> targets;
  for (auto& [reached, terms] : sources) {
    const Set source = c.sets().join_all(terms);
    targets.clear();
    c.sets().list(reached, targets);
    for (const std::int32_t target : targets) sets[target] = c.sets().join(sets[target], source);
  }
  std::span<const Set> rest = sets;
  for (int output = 0; output < std::ssize(c.types); ++output) {
    if (!is_float(c.types[output].dtype)) continue;
    const Dims dims = c.output_dims(output);
    c.set(output, {dims, rest.first(count_of(dims))});
    rest = rest.subspan(count_of(dims));
  }
  return true;
}

}  // namespace

Route& route_through_step(RouteNode& route_node) {
  if (route_node.routes[0] == nullptr) {
    const NodeContext node(*route_node.node);
    std::vector<bool> wanted = route_node.wanted;
    std::fill_n(wanted.begin(), node.attr<int>("carries"), true);
    route_node.routes[0] = std::make_shared<Route>(*node.attr<BodyPointer>("body"), wanted);
  }
  return *route_node.routes[0];
}

void add_body_rules(Rules& rules) {
  rules["If"] = follow_if;
  rules["Scan"] = follow_scan;
  rules["While"] = follow_while;
  rules["CustomGradient"] = follow_gradient_rule;
}

}  // namespace symgrad::detail::sparsity
