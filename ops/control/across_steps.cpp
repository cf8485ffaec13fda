#include "across_steps.hpp"

#include <ranges>

#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/forms.hpp"
#include "../array/fill.hpp"
#include "../array/shape.hpp"
#include "../elementwise/elementwise.hpp"
#include "../reduce/reduce.hpp"
#include "scan_builder.hpp"

namespace symgrad::detail {
namespace {

bool is_movable_map(const NodeData& node) {
  return is_map(node) && node.outputs[0].shape.empty() && node.controls.empty() && !may_fail(node);
}

/// Decides whether each node of a step is computed in the loop, or for all steps at once before or after it.
class StepPlaces {
 public:
  enum class Place : std::uint8_t { loop, before, after };

  StepPlaces(const Body& step, const ScanLayout& layout)
      : step_(step), layout_(layout), needed_(needed_nodes(step)), facts_(step.graph->nodes.size()) {
    note_sources();
    for (int carry = 0; carry < layout.carries; ++carry) sums_.push_back(additions_to(carry));
    note_recurrence();
    choose();
  }

  Place operator[](Value value) const { return facts_[value.node->id].place; }
  bool moves_any() const {
    return std::ranges::any_of(facts_, [](const Facts& facts) { return facts.place != Place::loop; });
  }
  /// True for a value that depends on no carry, so that it can be computed before the loop.
  bool is_carry_free(Value value) const { return facts_[value.node->id].is_carry_free; }
  /// True for a carry that becomes a reduction.
  bool is_summed(int carry) const { return !sums_[carry].empty() && (*this)[step_.results[carry]] == Place::after; }
  /// The nodes that the step's results need, in order.
  auto nodes() const {
    return step_.graph->nodes | std::views::filter([this](const NodeData& node) { return needed_.contains(node); });
  }

 private:
  struct Facts {
    int readers = 0;
    NodeData* last_reader = nullptr;
    bool is_carry_free = false;
    bool is_needed_in_loop = false;  // The loop reads it, or has to compute it.
    Place place = Place::loop;
  };

  Facts& facts_of(Value value) { return facts_[value.node->id]; }

  void note_sources() {
    for (const Value argument : step_.arguments | std::views::drop(layout_.first_slice)) {
      facts_of(argument).is_carry_free = true;
    }
    for (const Value result : step_.results) ++facts_of(result).readers;
    for (NodeData& node : nodes()) {
      for (const Value input : node.inputs) {
        ++facts_of(input).readers;
        facts_of(input).last_reader = &node;
      }
      if (!is_movable_map(node) && constant_of({&node}) == nullptr) continue;
      facts_[node.id].is_carry_free =
          std::ranges::all_of(node.inputs, [&](Value input) { return is_carry_free(input); });
    }
  }

  // The chain of additions and subtractions from a carry to its next value. Empty if anything else reads the carry or a
  // partial sum.
  std::vector<NodeData*> additions_to(int carry) {
    const Value first = step_.arguments[ScanLayout::first_carry + carry];
    if (facts_of(first).readers != 1 || !is_float(first.type().dtype)) return {};
    std::vector<NodeData*> additions;
    for (Value sum = first; sum != step_.results[carry]; sum = {additions.back()}) {
      NodeData* reader = facts_of(sum).last_reader;
      if (reader == nullptr || !is_movable_map(*reader) || facts_[reader->id].readers != 1) return {};
      const MapAlgebra algebra = reader->op->engine->map(NodeContext(*reader)).algebra;
      if (algebra != MapAlgebra::sum && (algebra != MapAlgebra::difference || reader->inputs[0] != sum)) return {};
      additions.push_back(reader);
    }
    return additions;
  }

  void note_recurrence() {
    for (int carry = 0; carry < layout_.carries; ++carry) {
      if (sums_[carry].empty()) facts_of(step_.results[carry]).is_needed_in_loop = true;
    }
    for (const NodeData& node : nodes() | std::views::reverse) {
      if (!facts_[node.id].is_needed_in_loop && is_movable_map(node)) continue;
      facts_[node.id].is_needed_in_loop = true;
      for (const Value input : node.inputs) facts_of(input).is_needed_in_loop = true;
    }
  }

  // Cheap maps move only along with a costly one, since each value that enters or leaves the loop needs a stack.
  void choose() {
    const auto is_after = [&](Value value) { return (*this)[value] == Place::after; };
    for (const NodeData& node : nodes()) {
      if (!is_movable_map(node)) continue;
      Facts& facts = facts_[node.id];
      const bool is_costly = node.op->engine->map(NodeContext(node)).cost >= costs::least_moved_map_cost;
      if (is_costly && facts.is_carry_free) facts.place = Place::before;
      if ((is_costly && !facts.is_carry_free && !facts.is_needed_in_loop) ||
          std::ranges::any_of(node.inputs, is_after)) {
        facts.place = Place::after;
      }
    }
    const auto adds_moved = [&](const NodeData* addition) {
      return std::ranges::any_of(addition->inputs, [&](Value input) { return (*this)[input] != Place::loop; });
    };
    for (const std::vector<NodeData*>& additions : sums_) {
      if (std::ranges::none_of(additions, adds_moved)) continue;
      for (const NodeData* addition : additions) facts_[addition->id].place = Place::after;
    }
  }

  const Body& step_;
  const ScanLayout& layout_;
  NeededNodes needed_;
  std::vector<Facts> facts_;
  std::vector<std::vector<NodeData*>> sums_;  // For each carry.
};

/// Builds the new loop, and the maps around it.
class MapMover {
 public:
  MapMover(const Node& scan, const Body& step, const ScanLayout& layout, const StepPlaces& places)
      : scan_(scan), inputs_(scan.inputs()), step_(step), layout_(layout), places_(places) {}

  Outputs run() {
    for (int i = layout_.first_slice; i < std::ssize(inputs_); ++i) stacked_[step_.arguments[i]] = inputs_[i];
    for (NodeData& node : places_.nodes()) {
      if (node.op != &placeholder_op() && places_.is_carry_free({&node})) build_on_stacks(node);
    }
    Outputs outputs = build_loop();
    for (NodeData& node : places_.nodes()) {
      if (places_[{&node}] == Place::after) build_on_stacks(node);
    }
    for (int i = 0; i < std::ssize(outputs); ++i) {
      if (!Handles::is_empty(outputs[i])) continue;
      const Output& whole = stacked_.at(step_.results[i]);
      outputs[i] = i < layout_.carries ? inputs_[ScanLayout::first_carry + i] + reduce_sum(whole) : whole;
    }
    return outputs;
  }

 private:
  using Place = StepPlaces::Place;

  void build_on_stacks(NodeData& node) {
    std::vector<Value> inputs;
    for (const Value input : node.inputs) {
      // Not every map broadcasts.
      inputs.push_back(Handles::value(broadcast_to(stacked_.at(input), expand_dims(inputs_[0], 0))));
    }
    GraphData& graph = Handles::graph(inputs_[0]);
    stacked_[{&node}] = Handles::wrap(graph, clone_node(graph, node, std::move(inputs))[0]);
  }

  // Returns the outputs that the loop still makes, and adds to `stacked_` the stacks that the later maps read.
  Outputs build_loop() {
    ScanBuilder builder(inputs_[0], scan_.attr<bool>("reverse"));
    Body cut = step_;
    Outputs arguments = inputs_;
    arguments[0] = builder.index();
    for (int i = ScanLayout::first_carry; i < layout_.first_capture; ++i) {
      const bool is_summed = i < layout_.first_slice && places_.is_summed(i - ScanLayout::first_carry);
      if (is_summed) stacked_[step_.arguments[i]] = zeros_like(inputs_[i]);
      if (!is_summed)
        arguments[i] = layout_.is_slice(i) ? builder.add_slice(inputs_[i]) : builder.add_carry(inputs_[i]);
    }
    for (NodeData& node : places_.nodes()) {
      if (places_[{&node}] != Place::before) continue;
      cut.arguments.push_back({&node});
      arguments.push_back(builder.add_slice(stacked_.at({&node})));
    }
    const InlinedBody inner(scan_.graph(), cut, arguments);

    std::unordered_map<Value, int, ValueHash> stacks;
    for (NodeData& node : places_.nodes()) {
      for (const Value input : node.inputs) {
        if (places_[{&node}] != Place::after || places_[input] != Place::loop || stacked_.contains(input)) continue;
        stacks[input] = builder.add_stack(inner[input]);
      }
    }
    const auto stays = [&](int i) {
      return i < layout_.carries ? !places_.is_summed(i) : places_[step_.results[i]] == Place::loop;
    };
    Outputs outputs(step_.results.size());
    for (int i = 0; i < std::ssize(outputs); ++i) {
      const Value result = step_.results[i];
      if (stays(i) && i < layout_.carries) builder.set_next(arguments[ScanLayout::first_carry + i], inner[result]);
      if (stays(i) && i >= layout_.carries) stacks[result] = builder.add_stack(inner[result]);
    }
    builder.finish(false);

    for (const auto& [value, stack] : stacks) stacked_.try_emplace(value, builder.stacked(stack));
    for (int i = 0; i < std::ssize(outputs); ++i) {
      if (!stays(i)) continue;
      outputs[i] = i < layout_.carries ? builder.last(arguments[ScanLayout::first_carry + i])
                                       : builder.stacked(stacks.at(step_.results[i]));
    }
    return outputs;
  }

  const Node& scan_;
  Outputs inputs_;
  const Body& step_;
  const ScanLayout& layout_;
  const StepPlaces& places_;
  std::unordered_map<Value, Output, ValueHash> stacked_;  // Each scalar of the step, stacked over all steps.
};

}  // namespace

std::optional<Outputs> move_maps_across_steps(const Node& scan) {
  const ScanLayout layout{NodeContext(Handles::node(scan))};
  const Body& step = *scan.attr<BodyPointer>("body");
  // A loop that neither slices nor stacks takes no memory for its steps, and must not start to.
  if (layout.first_slice == layout.first_capture && std::ssize(step.results) == layout.carries) return {};
  const Outputs inputs = scan.inputs();
  const std::vector<Extent>& steps = type_of(inputs[0]).values;
  if (!steps.empty() && known_less(steps[0], costs::least_steps_to_move_maps)) return {};
  // Slices that may differ in length need the loop's shape rule to refuse them.
  for (int i = layout.first_slice; i < layout.first_capture; ++i) {
    if (type_of(inputs[i]).shape[0] != type_of(inputs[layout.first_slice]).shape[0]) return {};
    if (!steps.empty() && type_of(inputs[i]).shape[0] != steps[0]) return {};
  }
  const StepPlaces places(step, layout);
  if (!places.moves_any()) return {};
  return MapMover(scan, step, layout, places).run();
}

}  // namespace symgrad::detail
