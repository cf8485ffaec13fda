#include "schedule.hpp"

#include <algorithm>
#include <ranges>

#include "../cpu/costs.hpp"
#include "../graph/core_ops.hpp"
#include "../graph/forms.hpp"
#include "disjoint_sets.hpp"
#include "fused_op.hpp"

namespace symgrad::detail {
namespace {

class Scheduler {
 public:
  explicit Scheduler(Plan& plan) : plan_(plan), nodes_(plan.program.graph->nodes), sets_(nodes_.size()) {}

  void run() {
    plan_.values.resize(plan_.numbers.count());
    plan_.steps.resize(nodes_.size());
    find_what_runs();
    for (Plan::Step& step : plan_.steps) {
      if (plan_.is_optimized && step.runs) ask_row_rule(step);
    }
    assign_levels();
    form_groups();
    find_escaping_values();
  }

 private:
  Plan::ValueUse& use_of(Value value) { return plan_.values[plan_.numbers(value)]; }

  static Plan::Strides strides_for(const NodeData& node, int input) {
    if (input < node.written_variables() || node.dependence.is_dynamic) {
      if (!node.op->engine->view || input > 0) return Plan::Strides::row_major;
    }
    if (node.op->engine->map || node.op == &fused_op()) return Plan::Strides::adjacent_columns;
    return node.op->strided_inputs ? Plan::Strides::arbitrary : Plan::Strides::row_major;
  }

  void find_what_runs() {
    const Program& program = plan_.program;
    for (int i = 0; i < std::ssize(program.results); ++i) {
      use_of(program.results[i]).is_read = true;
      if (!program.is_in_place(i)) use_of(before_reshapes(program.results[i])).result = i;
    }
    for (const Value kept : program.kept) use_of(kept).is_read = true;
    for (const Program::Commit& commit : program.commits) {
      use_of(commit.value).is_read = true;
      for (Value link = commit.value; link.node->written_variables() > 0; link = link.node->inputs[link.slot]) {
        plan_.steps[link.node->id].commits = true;
      }
    }
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      Plan::Step& step = plan_.steps[node->id];
      step.node = &*node;
      for (int slot = 0; slot < node->output_count(); ++slot) step.runs = step.runs || use_of({&*node, slot}).is_read;
      step.runs = step.runs && node->op != &placeholder_op() && node->op != &constant_op();
      for (int i = 0; i < node->input_count(); ++i) {
        if (!reads(step, i)) continue;
        Plan::ValueUse& use = use_of(node->inputs[i]);
        use.is_read = true;
        use.strides = std::max(use.strides, strides_for(*node, i));
      }
    }
  }

  // A shape rule may need computed values even if its node does not run.
  static bool reads(const Plan::Step& step, int input) {
    return (step.runs || step.node->dependence.is_dynamic) && step.node->reads_data(input);
  }

  static void ask_row_rule(Plan::Step& step) {
    const NodeData& node = *step.node;
    const std::optional<RowRule> rule = row_rule_of(node);
    if (!rule) return;
    for (int slot = 0; slot < node.output_count(); ++slot) {
      const ValueType& type = node.outputs[slot];
      const std::int64_t elements = to_shape(type.shape).elements();
      const bool is_small =
          is_float(type.dtype) && elements != any && elements * size_of(type.dtype) <= costs::most_summed_bytes;
      if (rule->is_summed(slot) ? !is_small : type.shape.empty() || type.shape[0] == 1) return;
    }
    step.has_rows = true;
    step.first_summed = rule->first_summed;
    step.inner_rows = rule->inner_rows;
    step.splits.resize(node.inputs.size());
    for (const int input : rule->split_inputs) step.splits[input] = true;
  }

  bool passes_rows(const Plan::Step& consumer, int input) const {
    const Plan::Step& producer = plan_.steps[consumer.node->inputs[input].node->id];
    if (std::min(consumer.node->input_count(), producer.node->input_count()) > costs::most_joined_inputs) return false;
    return consumer.has_rows && consumer.splits[input] && producer.has_rows &&
           !producer.is_summed(consumer.node->inputs[input].slot);
  }

  // How many levels a step must come after the producer of an input.
  int distance(const Plan::Step& step, int input) const {
    if (!plan_.steps[step.node->inputs[input].node->id].runs) return step.node->dependence.is_dynamic ? 1 : 0;
    return step.node->dependence.is_dynamic || (reads(step, input) && !passes_rows(step, input)) ? 1 : 0;
  }

  void assign_levels() {
    // Depths count levels from the end. Steps that commit come after all others.
    std::vector<int> depth(nodes_.size());
    int first_computing = 0;
    for (const bool commits : {true, false}) {
      for (auto step = plan_.steps.rbegin(); step != plan_.steps.rend(); ++step) {
        if (step->commits != commits) continue;
        int& own = depth[step->node->id];
        if (commits) first_computing = std::max(first_computing, own + 1);
        if (!commits) own = std::max(own, first_computing);
        for (int i = 0; i < step->node->input_count(); ++i) {
          int& producer = depth[step->node->inputs[i].node->id];
          producer = std::max(producer, own + distance(*step, i));
        }
        for (const NodeData* control : step->node->controls) depth[control->id] = std::max(depth[control->id], own + 1);
      }
    }
    const int deepest = depth.empty() ? 0 : std::ranges::max(depth);
    level_.resize(nodes_.size());
    for (const Plan::Step& step : plan_.steps) level_[step.node->id] = deepest - depth[step.node->id];
    for (const Plan::Step& step : plan_.steps) pull_towards_rows(step);
    pull_early_steps();
    levels_ = deepest + 1;
  }

  // Moves a step earlier, into the row phase that computes its input, if nothing else holds it back. The producers of
  // its unsplit inputs move with it, if they can.
  void pull_towards_rows(const Plan::Step& step) {
    int wanted = -1;
    for (int i = 0; i < step.node->input_count(); ++i) {
      if (passes_rows(step, i)) wanted = std::max(wanted, level_[step.node->inputs[i].node->id]);
    }
    if (wanted < 0 || wanted == level_[step.node->id]) return;
    if (move_up(step, wanted, costs::most_moved_steps, false)) move_up(step, wanted, costs::most_moved_steps, true);
  }

  void pull_early_steps() {
    const auto is_early = [](const Plan::Step& step) { return step.runs && step.node->op->engine->runs_early; };
    if (std::ranges::none_of(plan_.steps, is_early)) return;
    std::vector<int> first_read(plan_.values.size(), std::numeric_limits<int>::max());
    const auto first_read_of = [&](Value value) -> int& { return first_read[plan_.numbers(before_reshapes(value))]; };
    for (const Plan::Step& step : plan_.steps) {
      if (!step.runs || !may_fail(*step.node)) continue;
      for (int i = 0; i < step.node->input_count(); ++i) {
        int& level = first_read_of(step.node->inputs[i]);
        if (step.node->reads_data(i)) level = std::min(level, level_[step.node->id]);
      }
    }
    for (const Plan::Step& step : plan_.steps | std::views::filter(is_early)) {
      const int wanted = first_read_of(step.node->inputs[0]);
      if (move_up(step, wanted, costs::most_moved_steps, false)) move_up(step, wanted, costs::most_moved_steps, true);
    }
  }

  bool move_up(const Plan::Step& step, int level, int reach, bool for_real) {
    if (level_[step.node->id] <= level) return true;
    if (level < 0 || (reach == 0 && !step.node->inputs.empty()) || step.node->dependence.is_dynamic) return false;
    if (!step.node->controls.empty()) return false;
    for (int i = 0; i < step.node->input_count(); ++i) {
      const Plan::Step& producer = plan_.steps[step.node->inputs[i].node->id];
      const int needed = level - distance(step, i);
      const bool may_join_rows = producer.has_rows && producer.runs && !producer.node->op->engine->view;
      if (may_join_rows && level_[producer.node->id] > needed) return false;
      if (!move_up(producer, needed, reach - 1, for_real)) return false;
    }
    if (for_real) level_[step.node->id] = level;
    return true;
  }

  void form_groups() {
    std::vector<int> segment_of_level(levels_);
    for (const Plan::Step& step : plan_.steps) {
      const int id = step.node->id;
      if (step.node->dependence.is_dynamic) segment_of_level[level_[id]] = 1;
      for (int i = 0; i < step.node->input_count(); ++i) {
        const int producer = step.node->inputs[i].node->id;
        if (passes_rows(step, i) && level_[producer] == level_[id]) sets_.join(producer, id);
      }
    }
    std::partial_sum(segment_of_level.begin(), segment_of_level.end(), segment_of_level.begin());
    plan_.segments.resize(segment_of_level.back() + 1);
    std::vector<Plan::Level> levels(levels_);
    std::vector<int> place_in_level(nodes_.size());
    segment_.resize(nodes_.size());
    for (const Plan::Step& step : plan_.steps) {
      const int id = step.node->id;
      segment_[id] = step.node->inputs.empty() && !step.runs ? 0 : segment_of_level[level_[id]];
      plan_.segments[segment_[id]].steps.push_back(id);
      if (step.node->dependence.is_dynamic) plan_.segments[segment_[id]].dynamic.push_back(id);
      if (!step.runs) continue;
      Plan::Level& level = levels[level_[id]];
      if (sets_.find(id) == id) {
        place_in_level[id] = static_cast<int>(level.size());
        level.emplace_back();
      }
      level[place_in_level[sets_.find(id)]].push_back(id);
    }
    for (int level = 0; level < levels_; ++level) {
      for (Plan::Group& group : levels[level]) finish_branches_early(group);
      if (!levels[level].empty()) plan_.segments[segment_of_level[level]].levels.push_back(std::move(levels[level]));
    }
    for (int i = 0; i < std::ssize(plan_.program.results); ++i) {
      if (!plan_.program.is_in_place(i))
        plan_.segments[segment_[plan_.program.results[i].node->id]].results.push_back(i);
    }
  }

  // Moves the last two steps of each branch, such as a bias's gradient, to where their inputs are still in the cache.
  void finish_branches_early(Plan::Group& group) {
    if (group.size() < 3) return;
    const auto for_each_producer = [&](int id, const auto& visit) {
      for (const Value input : nodes_[id].inputs) {
        if (sets_.find(input.node->id) == sets_.find(id)) visit(input.node->id);
      }
    };
    height_.resize(nodes_.size());
    place_.resize(nodes_.size());
    for (const int id : group | std::views::reverse) {
      for_each_producer(id, [&](int producer) { height_[producer] = std::max(height_[producer], height_[id] + 1); });
    }
    for (const int id : group) {
      int after = -1;
      for_each_producer(id, [&](int producer) { after = std::max(after, place_[producer]); });
      place_[id] = height_[id] < 2 && after >= 0 ? after : id;
    }
    std::ranges::sort(group, {}, [&](int id) { return std::pair(place_[id], id); });
  }

  void find_escaping_values() {
    for (auto step = plan_.steps.rbegin(); step != plan_.steps.rend(); ++step) {
      const NodeData& node = *step->node;
      for (int i = 0; i < node.input_count(); ++i) {
        if (!reads(*step, i)) continue;
        const int producer = node.inputs[i].node->id;
        Plan::ValueUse& use = use_of(node.inputs[i]);
        use.leaves_group = use.leaves_group || sets_.find(producer) != sets_.find(node.id);
        use.leaves_segment = use.leaves_segment || segment_[producer] != segment_[node.id];
        for (int slot = 0; slot < node.output_count(); ++slot) {
          if (node.op->engine->view || plan_.program.overwrites(node) ? i != 0
                                                                      : i != slot || i >= node.written_variables())
            continue;
          const Plan::ValueUse& alias = plan_.values[plan_.numbers.first_of(node) + slot];
          use.leaves_group = use.leaves_group || alias.leaves_group;
          use.leaves_segment = use.leaves_segment || alias.leaves_segment;
        }
      }
    }
  }

  Plan& plan_;
  NodeList& nodes_;
  DisjointSets sets_;
  std::vector<int> level_;
  std::vector<int> segment_;
  std::vector<int> height_, place_;  // Within a group.
  int levels_ = 0;
};

}  // namespace

Plan schedule(Program program, bool optimize) {
  const ValueNumbers numbers(*program.graph);
  Plan plan = {std::move(program), numbers, optimize};
  Scheduler(plan).run();
  return plan;
}

}  // namespace symgrad::detail
