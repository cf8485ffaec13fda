// Finds what each element of a value depends on, by running its graph on facts in place of numbers.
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
  /// How many more elements to spend on constants that are far larger than what they are made from.
  std::int64_t spare_elements = std::int64_t{1} << 25;
  /// For each map, the inputs to which its rule gives a gradient.
  std::unordered_map<const OpDef*, std::vector<bool>> inputs_with_gradient = {};
  int open_loops = 0;
  /// Those of users' ops. Their gradient rules may see more than the expansions', so every op there passes its sets on.
  int open_foreign_expansions = 0;
};

/// A node on a route, with what is worth keeping from one step of a loop to the next.
struct Stop {
  NodeData* node;
  std::vector<bool> wanted;  // For each output.
  std::vector<int> inputs;   // Places in the route's table, or -1 for one of which only the type matters.
  int first_output = 0;

  Facts fixed = {};                       // The outputs of a node that reads nothing.
  std::shared_ptr<Route> routes[2] = {};  // Through its step, its branches, or its expansion and its gradient rule.
  std::shared_ptr<Executable> kernels[2] = {};  // For constants, and for sets in the place of floats.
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
  std::vector<Stop> stops_;  // Readers first.
  std::vector<int> arguments_;
  std::vector<int> results_;
  std::vector<int> last_readers_;  // For each place in the table: a stop, -1 for a result, or `unread`.
};

/// What a rule gets: the facts about a node's inputs. It sets those about its outputs.
struct RuleContext : NodeContext {
  Walk& walk;
  Stop& stop;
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

  /// Spreads the grid to the extents of that output.
  void set(int output, const SetGrid& grid) { outputs[output] = fact_with(types[output], grid, sets()); }
  /// Takes a body's results, from the output 0 on.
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
/// The rule for an op that only moves elements and fills in zeros: its kernel runs on the numbers of their sets.
bool follow_moves(RuleContext& c);
/// The rule for an op that has declared itself elementwise, with the shape rule `broadcast_inputs`.
bool follow_broadcast(RuleContext& c);
/// The rule for any op: each output depends on all of the inputs, or on its own row of those that `OpDef::rows` splits.
void follow_rows(RuleContext& c);

/// The route through the step of a loop, to its carries and its wanted stacks.
Route& route_through_step(Stop& stop);

}  // namespace symgrad::detail::sparsity
