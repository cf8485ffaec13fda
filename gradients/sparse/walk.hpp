// Finds what each element of a value depends on, by abstract interpretation: the graph runs on Facts, not numbers.
#pragma once

#include <unordered_map>

#include "../../autodiff/graph/body.hpp"
#include "../registry.hpp"
#include "fact.hpp"

namespace symgrad::detail {
class Executable;
}

namespace symgrad::detail::sparsity {

class Route;

/// What all routes of one search share.
struct Walk {
  const GradientRegistry& registry;
  IndexSets sets = {};
  /// The remaining budget of elements for folding constants that are far larger than their inputs.
  std::int64_t folding_budget = std::int64_t{1} << 25;
  /// For each map, the inputs to which its rule gives a gradient.
  std::unordered_map<const OpDef*, std::vector<bool>> inputs_with_gradient = {};
  int open_loops = 0;
  /// How many expansions of users' ops are being walked. Such an op's own rule may differentiate what its expansion
  /// does not, so inside them no op stops a gradient.
  int open_user_expansions = 0;
};

/// A node of a route, with what is cached from one step of a loop to the next.
struct RouteNode {
  NodeData* node;
  std::vector<bool> wanted;  // For each output.
  std::vector<int> inputs;   // Places in the route's table, or -1 for one of which only the type matters.
  int first_output = 0;

  Facts fixed = {};                             // The outputs of a node that reads nothing.
  std::shared_ptr<Route> routes[2] = {};        // Through its step, its branches, or its expansion and gradient rule.
  std::shared_ptr<Executable> kernels[2] = {};  // Its twin compiled for constants, and for ids of sets.
};

/// The nodes of a graph that lead from its arguments to some of its results. The arguments may be any values.
class Route {
 public:
  Route(Body body, const std::vector<bool>& wanted);
  explicit Route(const Body& body) : Route(body, std::vector<bool>(body.results.size(), true)) {}

  /// False if no more than the type of that argument matters.
  bool reads(int argument) const { return arguments_[argument] >= 0; }
  /// The facts about the wanted results, and null for the others. `observe` sees each node's inputs and outputs.
  Facts run(Walk& walk, const Facts& arguments,
            const std::function<void(NodeData&, const Facts&, const Facts&)>& observe = {});

 private:
  static constexpr int unread = -2;

  Body body_;
  std::vector<RouteNode> nodes_;  // Readers first.
  std::vector<int> arguments_;
  std::vector<int> results_;
  std::vector<int> last_readers_;  // For each place in the table: a node, -1 for a result, or `unread`.
};

/// What a rule gets: the facts about a node's inputs. It sets those about its outputs.
struct RuleContext : NodeContext {
  Walk& walk;
  RouteNode& route_node;
  const Facts& inputs;
  std::vector<ValueType> types;  // Of the outputs.
  Facts outputs;

  IndexSets& sets() const { return walk.sets; }
  const SetGrid& grid(int input) const { return inputs[input]->grid(); }
  Dims output_dims(int output = 0) const { return grid_dims(types[output].shape); }
  /// True if all extents of the inputs and the outputs are known.
  bool has_known_shapes() const;
  /// True if all inputs are constant, but for the floats and the integers that the op only moves.
  bool has_constant_indices() const;
  /// The elements of an index input, if it is constant.
  std::optional<std::vector<std::int64_t>> ints(int input) const;
  std::vector<Operand> operands() const;

  /// Sets the fact about an output from `grid`, which is broadcast to its extents.
  void set(int output, const SetGrid& grid) { outputs[output] = fact_with(types[output], grid, sets()); }
  /// Sets the facts about the first outputs to the results of a body.
  void adopt(const Facts& results);
};

/// Returns false if it cannot handle the node, which is then left to a coarser rule.
using Rule = std::function<bool(RuleContext&)>;
using Rules = std::unordered_map<std::string, Rule>;

///@{
/// Rules for the ops that neither a form nor an expansion explains.
void add_index_rules(Rules& rules);
void add_math_rules(Rules& rules);
void add_body_rules(Rules& rules);
///@}

/// The rule for a map, a view, a reduction or pieces.
bool follow_form(RuleContext& c);
/// The rule for an op that has an expansion.
bool follow_expansion(RuleContext& c);
/// The rule for an op that only moves elements and fills in zeros: its kernel runs on the ids of their sets.
bool follow_moves(RuleContext& c);
/// The rule for an op that has declared itself elementwise, with the shape rule `broadcast_inputs`.
bool follow_broadcast(RuleContext& c);
/// The rule for any op: each output depends on all of the inputs, or on its own row of those that `OpDef::rows` splits.
void follow_rows(RuleContext& c);

/// The route through the step of a loop, to its carries and its wanted stacks.
Route& route_through_step(RouteNode& route_node);

}  // namespace symgrad::detail::sparsity
