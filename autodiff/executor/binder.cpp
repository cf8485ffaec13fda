#include "binder.hpp"

#include <algorithm>

namespace symgrad::detail {

void Binder::bind(int segment, BoundSegment& bound) {
  bound.jobs.clear();
  bound.tile_jobs.clear();
  bound.row_phases.clear();
  bound.phases.clear();
  bound.tickets.clear();
  bound.addresses.clear();
  bound.closures.clear();
  bound.scratch_bytes = 0;
  bound.check_phase = -1;
  preparer_.begin(bound.closures);
  addresses_.begin(bound);

  for (const int step : plan_.segments[segment].steps) values_.infer(*plan_.steps[step].node);
  int phase = 0;
  for (const Plan::Level& level : plan_.segments[segment].levels) {
    if (plan_.steps[level[0][0]].commits && bound.check_phase < 0) {
      bound.check_phase = phase + 1;  // The phase before it is for stages that precede the commit.
      phase += 2;
    }
    int end = phase;
    for (const Plan::Group& group : level) {
      for (const int step : group) values_.lay_out(*plan_.steps[step].node);
      const RowTiles tiles = group.size() > 1 ? choose_tiles(row_phases_.profile(group)) : RowTiles();
      int next = phase;
      if (tiles.tiles > 1) {
        next = row_phases_.bind(group, tiles, phase, bound);
      } else {
        for (const int step : group) next = bind_whole(plan_.steps[step], next, bound);
      }
      end = std::max(end, next);
    }
    phase = end;
  }
  addresses_.resolve(segment);
  form_phases(bound);
}

int Binder::bind_whole(const Plan::Step& step, int phase, BoundSegment& bound) {
  const NodeData& node = *step.node;
  preparer_.prepare(step);
  bound.scratch_bytes = std::max(bound.scratch_bytes, preparer_.kernel().scratch_bytes);
  const int last = phase + std::max(static_cast<int>(preparer_.kernel().stages.size()), 1) - 1;
  const int first = step.commits ? bound.check_phase - 1 : phase;
  const int operands = addresses_.add_operand(
      addresses_.add_block(AddressPlanner::transient_pool, preparer_.kernel().workspace_bytes, first, last), last);
  for (int i = 0; i < node.input_count(); ++i) {
    addresses_.add_operand(addresses_.place_of_input(node, i), last);
  }
  for (int slot = 0; slot < node.output_count(); ++slot) {
    addresses_.place_output(plan_.numbers.first_of(node) + slot, phase, last);
    addresses_.add_operand(addresses_.place_of(plan_.numbers.first_of(node) + slot), last);
  }
  for (const Stage& stage : preparer_.kernel().stages) {
    const bool is_early = step.commits && (stage.kind == Stage::Kind::check || stage.precedes_commit);
    const int own_phase = !is_early ? phase++ : stage.precedes_commit ? bound.check_phase - 1 : bound.check_phase;
    bound.jobs.push_back({stage, &node, operands, node.input_count(), own_phase});
  }
  preparer_.note_work(bound.jobs);
  return phase;
}

}  // namespace symgrad::detail
