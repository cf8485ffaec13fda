#include "fusion_roles.hpp"

#include <map>
#include <ranges>
#include <set>

#include "../graph/forms.hpp"
#include "disjoint_sets.hpp"

namespace symgrad::detail {
namespace {

// A slice or a join along axis 0 of a matrix would keep a whole region out of a row phase.
bool keeps_rows(const NodeData& node) { return node.outputs[0].shape.size() < 2 || row_rule_of(node).has_value(); }

Role role_of(const NodeData& node) {
  const Engine& engine = *node.op->engine;
  if (node.dependence.is_dynamic || node.inputs.empty() || node.outputs.empty()) return Role::none;
  // Shape rules follow the values of this integer, which they could not do inside a region.
  if (!node.outputs[0].values.empty()) return Role::none;
  // A few elements are faster as scalars.
  if (has_at_most(engine.reducer || engine.view ? node.inputs[0].type() : node.outputs[0], costs::most_tiny_elements))
    return Role::none;
  if (engine.map) return Role::map;
  if (is_reshape(node)) return Role::reshape;
  if (engine.is_part) return keeps_rows(node) ? Role::part : Role::none;
  if (engine.pieces) {
    const int borders = engine.borders(node);
    return borders >= 0 && borders <= costs::most_borders / 2 && keeps_rows(node) ? Role::pieces : Role::none;
  }
  if (!engine.reducer || !is_float(node.outputs[0].dtype)) return Role::none;
  const std::optional<RowRule> rule = row_rule_of(node);
  const bool is_small = has_at_most(node.outputs[0], costs::most_summed_bytes / size_of(node.outputs[0].dtype));
  return rule && (is_small || !rule->is_summed(0)) ? Role::reduction : Role::lone_reduction;
}

/// The strides of all reshapes in each set of connected nodes. A region needs one set of axes that refines all of its
/// shapes, so each of those strides must divide the next.
class AxisChains {
 public:
  explicit AxisChains(std::size_t nodes) : connected(nodes) {}

  bool add(const NodeData& reshape) {
    std::set<std::int64_t> chain = chains_[connected.find(reshape.id)];
    for (const Extents* shape : {&reshape.inputs[0].type().shape, &reshape.outputs[0].shape}) {
      for (int axis = 1; axis < shape->size(); ++axis) chain.insert(product(*shape, axis).value());
    }
    const auto breaks = [](std::int64_t a, std::int64_t b) { return b % a != 0; };
    if (*chain.begin() < 1 || std::ssize(chain) > max_rank || std::ranges::adjacent_find(chain, breaks) != chain.end())
      return false;
    chains_[connected.find(reshape.id)] = std::move(chain);
    return true;
  }

  DisjointSets connected;

 private:
  std::map<int, std::set<std::int64_t>> chains_;
};

}  // namespace

bool may_fuse(const NodeData& node) { return role_of(node) == Role::map || role_of(node) == Role::pieces; }

FusionRoles::FusionRoles(const Program& program, const std::vector<NodeData*>& nodes)
    : facts_(program.graph->nodes.size()) {
  for (const NodeData* node : nodes) facts_[node->id].role = role_of(*node);
  note_readers(program, nodes);
  choose_inlined(nodes);
}

bool FusionRoles::is_aligned(const NodeData& node, int input) const {
  const Role role = (*this)[node];
  if (role == Role::map) return node.inputs[input].type().shape == node.outputs[0].shape;
  return input == 0 && (role == Role::reduction || role == Role::reshape);
}

void FusionRoles::note_readers(const Program& program, const std::vector<NodeData*>& nodes) {
  const ValueNumbers numbers(*program.graph);
  std::vector<const NodeData*> reader_of(numbers.count());
  program.for_each_root(
      [&](Value root) { facts_[root.node->id].may_inline = facts_[root.node->id].has_one_reader = false; });
  for (const NodeData* node : nodes | std::views::reverse) {
    Facts& reader = facts_[node->id];
    const bool is_view = reader.role == Role::reshape || reader.role == Role::part;
    reader.may_inline = reader.may_inline && reader.role != Role::none && !may_fail(*node) &&
                        !node->op->engine->reducer && !(reader.feeds_indirect && is_real_reshape(*node)) &&
                        !(reader.feeds_reduction && reader.role == Role::pieces) &&
                        (reader.role != Role::part || reader.has_one_reader);
    reader.is_displaced = reader.is_displaced && reader.has_one_reader && reader.may_inline;
    for (int i = 0; i < node->input_count(); ++i) {
      Facts& made = facts_[node->inputs[i].node->id];
      const NodeData* other = std::exchange(reader_of[numbers(node->inputs[i])], node);
      const bool is_indirect_read = is_indirect(reader.role) && node->reads_data(i);
      const bool can_compute = (is_indirect_read || is_aligned(*node, i)) && (!is_view || reader.may_inline);
      made.has_one_reader = made.has_one_reader && (other == nullptr || (other == node && !is_indirect_read));
      made.may_inline = made.may_inline && can_compute;
      made.is_displaced = is_indirect_read || reader.is_displaced;
      made.feeds_indirect = made.feeds_indirect || (is_indirect_read && !node->op->engine->reducer) ||
                            (reader.may_inline && reader.feeds_indirect);
      made.feeds_reduction =
          made.feeds_reduction || node->op->engine->reducer || (reader.may_inline && reader.feeds_reduction);
    }
  }
}

void FusionRoles::measure_tree(const NodeData& node) {
  Facts& own = facts_[node.id];
  if (own.role == Role::map)
    own.cost = node.op->engine->map(NodeContext(node)).cost /
               static_cast<double>(std::max<std::int64_t>(4, size_of(node.outputs[0].dtype)));
  if (is_indirect(own.role)) own.source.reset();
  for (int i = 0; i < node.input_count(); ++i) {
    const Facts& made = facts_[node.inputs[i].node->id];
    if (made.is_inlined) {
      own.size += made.size;
      own.cost += made.cost;
    }
    const std::optional<Value> source = made.is_inlined ? made.source : is_aligned(node, i) ? node.inputs[i] : Value();
    if (!own.source || source == Value()) continue;
    own.source = own.source == Value() || own.source == source ? source : std::nullopt;
  }
}

void FusionRoles::choose_inlined(const std::vector<NodeData*>& nodes) {
  AxisChains chains(facts_.size());
  for (const NodeData* node : nodes) {
    for (int i = 0; i < node->input_count(); ++i) {
      if (is_aligned(*node, i)) chains.connected.join(node->id, node->inputs[i].node->id);
    }
  }
  for (const NodeData* node : nodes) {
    Facts& own = facts_[node->id];
    if (!own.may_inline) continue;
    measure_tree(*node);
    const Facts& made = facts_[node->inputs[0].node->id];
    if (own.role == Role::part) {
      own.is_inlined = made.is_inlined;
    } else if (own.role == Role::reshape) {
      const bool is_computed = made.is_inlined || made.role == Role::map || made.role == Role::pieces;
      // Regions that read a value under several shapes can then be siblings.
      const bool splits_rows = is_real_reshape(*node) && row_rule_of(*node).has_value();
      own.is_inlined = (is_computed || splits_rows) && (!is_real_reshape(*node) || chains.add(*node));
    } else {
      const bool is_cheap = own.source && own.cost <= costs::most_repeated_byte_cost;
      own.is_inlined = own.size <= costs::most_inlined_nodes && (is_cheap || own.is_displaced);
    }
  }
  // A view that was not inlined after all needs its input stored.
  for (const NodeData* node : nodes | std::views::reverse) {
    if (node->op->engine->view && !is_inlined(*node)) facts_[node->inputs[0].node->id].is_inlined = false;
  }
}

}  // namespace symgrad::detail
