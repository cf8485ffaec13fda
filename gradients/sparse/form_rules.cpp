// The sparsity rules that follow from the form that an op declares: a map, a view, a reduction or pieces.
#include <algorithm>
#include <numeric>

#include "../../autodiff/graph/forms.hpp"
#include "twins.hpp"

namespace symgrad::detail::sparsity {
namespace {

using std::int64_t;

// Which inputs of a map get a gradient from its rule. ReluGrad, for one, reads the features but gives them none.
std::vector<bool> inputs_with_gradient(const RuleContext& c) {
  const NodeData& node = c.node_data();
  std::vector<bool> passes(node.inputs.size(), true);
  if (c.walk.open_user_expansions > 0 || node.input_count() == 1) return passes;
  const auto known = c.walk.inputs_with_gradient.find(node.op);
  if (known != c.walk.inputs_with_gradient.end()) return known->second;
  try {
    if (c.walk.registry.rule_for(*node.op) != nullptr) passes = gradient_body(c).has_gradient;
  } catch (const Error&) {
    // A user's rule may use values of the user's graph, and so cannot be tried in another.
  }
  return c.walk.inputs_with_gradient[node.op] = passes;
}

// One bit for each input that makes the result zero where it is zero.
unsigned factors_of(const MapInstruction& map) {
  if (map.algebra == MapAlgebra::product) return 0b11;
  return map.algebra == MapAlgebra::quotient ? 0b01 : map.zero_guards | map.factors;
}

void follow_map(RuleContext& c) {
  if (!is_float(c.types[0].dtype)) return c.set(0, c.grid(0));  // Only a cast of indices gets here.
  const MapInstruction map = c.node_data().op->engine->map(c);
  const MapAlgebra algebra = map.algebra;
  const Dims dims = c.output_dims();
  const std::vector<bool> passes = inputs_with_gradient(c);
  std::vector<SetGrid> operands;
  operands.reserve(c.inputs.size());
  for (const FactPointer& input : c.inputs) operands.push_back(input->grid().spread(dims, c.sets()));
  if (algebra == MapAlgebra::sum || algebra == MapAlgebra::difference) {
    return c.set(0, operands[0].joined(operands[1], c.sets()));
  }
  const bool is_choice = algebra == MapAlgebra::choice;
  if (is_choice && c.inputs[0]->constant() == nullptr) return c.set(0, operands[1].joined(operands[2], c.sets()));
  const unsigned factors = factors_of(map);
  const auto set_at = [&](int64_t element) {
    if (is_choice) return operands[operands[0][element] != always_zero ? 1 : 2][element];
    Set result = independent;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Set set = operands[i][element];
      if (set == always_zero && (factors >> i & 1) != 0) return always_zero;
      if (passes[i]) result = c.sets().join(result, set);
    }
    return result;
  };
  if (std::ranges::all_of(operands, &SetGrid::is_uniform)) return c.set(0, SetGrid(dims, set_at(0)));
  std::vector<Set> sets(count_of(dims));
  for (int64_t i = 0; i < std::ssize(sets); ++i) sets[i] = set_at(i);
  c.set(0, {dims, sets});
}

// The product of the extents after the last unknown one.
int64_t known_run(const Extents& shape) {
  int64_t run = 1;
  for (const Extent extent : shape) run = extent.is_known() ? run * extent.value() : 1;
  return run;
}

// With unknown extents, an element's position is known only modulo the gcd of the two shapes' `known_run`s.
void follow_reshape(RuleContext& c) {
  const SetGrid& grid = c.grid(0);
  const Dims dims = c.output_dims();
  if (grid.size() == 0 || count_of(dims) == 0) return c.set(0, SetGrid(dims, always_zero));
  const int64_t run = std::gcd(known_run(c.inputs[0]->type().shape), known_run(c.types[0].shape));
  const SetGrid runs = grid.reshaped({grid.size() / run, run}).spread({count_of(dims) / run, run}, c.sets());
  c.set(0, runs.reshaped(dims));
}

// The op's `view` gets an unknown axis as a very long one with a stride of 0.
bool follow_view(RuleContext& c) {
  const auto stand_in = [](const Extents& shape) {
    Dims dims = to_shape(shape).dims();
    std::ranges::replace(dims, any, int64_t{1} << 40);
    return Shape::of(dims);
  };
  if (!c.has_constant_indices()) return false;
  const SetGrid& grid = c.grid(0);
  const std::vector<Operand> operands = c.operands();
  const Shape shape = stand_in(c.inputs[0]->type().shape);
  const Dims strides = repeating_strides(grid.dims(), shape.rank());
  int64_t position = 0;
  for (int output = 0; output < std::ssize(c.types); ++output) {
    const Extents& extents = c.types[output].shape;
    const Shape part = stand_in(extents);
    ViewContext view = {c, operands, shape, strides, output, part, Dims::filled(part.rank(), 0), 0, position};
    c.node_data().op->engine->view(view);
    for (int axis = 0; axis < part.rank(); ++axis) {
      if (!extents[axis].is_known() && view.output_strides[axis] != 0) return false;
      if (part[axis] == 1) view.output_strides[axis] = 0;
    }
    if (c.route_node.wanted[output])
      c.set(output, grid.strided(c.output_dims(output), view.output_strides, view.offset));
  }
  return true;
}

bool follow_reduction(RuleContext& c) {
  const std::optional<std::vector<int64_t>> axes = c.ints(1);
  if (!axes) return false;
  Dims kept = c.grid(0).dims();
  for (const int64_t axis : *axes) kept[static_cast<int>(axis + kept.size()) % kept.size()] = 1;
  const SetGrid totals = c.grid(0).spread(kept, c.sets());
  if (totals.size() != count_of(c.output_dims())) return false;
  // Of the empty reductions, only a sum is zero.
  const SetGrid identity(kept, c.node_data().op->engine->reducer == Reducer::sum ? always_zero : independent);
  c.set(0, totals.joined(identity, c.sets()).reshaped(c.output_dims()));
  return true;
}

bool follow_pieces(RuleContext& c) {
  const Engine& engine = *c.node_data().op->engine;
  if (!c.has_constant_indices() || !c.has_known_shapes()) return false;
  if (engine.borders(c.node_data()) < 0) return follow_moves(c);
  const Dims dims = c.output_dims();
  const std::vector<Operand> operands = c.operands();
  Pieces pieces = {c, operands, Shape::of(dims)};
  engine.pieces(pieces);
  const Set zero = is_float(c.types[0].dtype) ? always_zero : known_index(0);
  SetGrid whole(dims, pieces.filler >= 0 ? c.grid(pieces.filler)[0] : zero);
  const Dims strides = repeating_strides(dims, dims.size());
  for (const Pieces::Piece& piece : pieces.list) {
    const SetGrid& part = c.grid(piece.input);
    const int64_t first = std::inner_product(strides.begin(), strides.end(), piece.starts.begin(), int64_t{0});
    int64_t next = 0;
    for_each_offset(piece.extents, strides, first, [&](int64_t element) { whole.assign(element, part[next++]); });
  }
  c.set(0, whole);
  return true;
}

}  // namespace

bool follow_form(RuleContext& c) {
  const Engine& engine = *c.node_data().op->engine;
  if (engine.reducer) return follow_reduction(c);
  if (engine.pieces) return follow_pieces(c);
  if (!engine.map && !is_reshape(c.node_data())) return engine.view && follow_view(c);
  engine.map ? follow_map(c) : follow_reshape(c);
  return true;
}

void follow_rows(RuleContext& c) {
  const NodeData& node = c.node_data();
  const std::optional<RowRule> rule = row_rule_of(node);
  std::vector<SetGrid> totals;  // For each input, the union of its sets: one in all, or one for each row.
  for (int i = 0; i < node.input_count(); ++i) {
    const SetGrid& grid = c.grid(i);
    if (!is_float(c.inputs[i]->type().dtype) || grid.size() == 0) continue;
    const int64_t rows = rule && std::ranges::count(rule->split_inputs, i) > 0 ? count_of(grid.dims(), 0, 1) : 1;
    totals.push_back(grid.reshaped({rows, grid.size() / rows}).spread({rows, 1}, c.sets()));
  }
  for (int output = 0; output < node.output_count(); ++output) {
    Dims kept = Dims::filled(c.types[output].shape.size(), 1);
    if (!kept.empty() && rule && !rule->is_summed(output)) kept[0] = c.output_dims(output)[0];
    SetGrid joined({count_of(kept), 1});
    for (const SetGrid& total : totals) joined = joined.joined(total.spread(joined.dims(), c.sets()), c.sets());
    c.set(output, joined.reshaped(kept));
  }
}

bool follow_broadcast(RuleContext& c) {
  if (!c.node_data().dependence.broadcasts || c.types.size() != 1) return false;
  SetGrid joined(c.output_dims());
  for (const FactPointer& input : c.inputs)
    joined = joined.joined(input->grid().spread(joined.dims(), c.sets()), c.sets());
  c.set(0, joined);
  return true;
}

}  // namespace symgrad::detail::sparsity
