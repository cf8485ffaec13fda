#include "row_phase_binder.hpp"

#include <cstring>
#include <numeric>

#include "../cpu/costs.hpp"
#include "../cpu/dispatch.hpp"
#include "../cpu/reduce.hpp"
#include "../graph/partial_sums.hpp"

namespace symgrad::detail {

GroupProfile RowPhaseBinder::profile(const Plan::Group& group) {
  GroupProfile profile;
  bool is_empty = false;
  const auto count_rows = [&](const Layout& layout) {
    is_empty = is_empty || layout.shape[0] == 0;
    profile.units = std::gcd(profile.units, layout.shape[0]);
    profile.most_rows = std::max(profile.most_rows, layout.shape[0]);
  };
  for (const int index : group) {
    const Plan::Step& step = plan_.steps[index];
    preparer_.prepare(step);
    profile.units = std::gcd(profile.units, step.inner_rows);
    for (const Stage& stage : preparer_.kernel().stages) profile.cost += stage.cost;
    profile.stages += static_cast<int>(preparer_.kernel().stages.size());
    for (int i = 0; i < step.node->input_count(); ++i) {
      if (step.splits[i]) count_rows(preparer_.layouts()[i]);
      if (!preparer_.kernel().stages.empty())
        (step.splits[i] ? profile.split_bytes : profile.whole_bytes) += distinct_bytes(preparer_.layouts()[i]);
    }
    for (std::size_t i = step.splits.size(); i < preparer_.layouts().size(); ++i) {
      const bool is_summed = step.is_summed(static_cast<int>(i - step.splits.size()));
      if (!is_summed) count_rows(preparer_.layouts()[i]);
      if (!preparer_.kernel().stages.empty())
        (is_summed ? profile.summed_bytes : profile.made_bytes) += distinct_bytes(preparer_.layouts()[i]);
    }
  }
  return is_empty ? GroupProfile() : profile;
}

int RowPhaseBinder::bind(const Plan::Group& group, const RowTiles& tiles, int phase, BoundSegment& bound) {
  bound_ = &bound;
  const int pool = AddressPlanner::first_tile_pool + static_cast<int>(bound_->row_phases.size());
  const RowShare whole_tile = {tiles.units_per_tile, tiles.units};
  const RowShare last_tile = {tiles.units - (tiles.tiles - 1) * tiles.units_per_tile, tiles.units};
  for (int time = 0; time < std::ssize(group); ++time) {
    const Plan::Step& step = plan_.steps[group[time]];
    for (int slot = 0; slot < step.node->output_count(); ++slot) {
      const int value = plan_.numbers.first_of(*step.node) + slot;
      ValueTable::Entry& entry = values_[value];
      if (step.is_summed(slot) || entry.alias_of >= 0 || plan_.values[value].leaves_group ||
          plan_.values[value].result >= 0) {
        addresses_.place_output(value, phase + (step.is_summed(slot) ? 1 : 0), phase);
      } else {
        entry.address = {};
        entry.block = addresses_.add_block(pool, whole_tile.of(bytes_in(entry.layout)), time, time).block;
      }
    }
  }
  const auto bind_steps = [&](RowShare rows) {
    next_partial_ = 0;
    for (int time = 0; time < std::ssize(group); ++time) bind_step(plan_.steps[group[time]], tiles, rows, phase, time);
    return static_cast<int>(bound_->tile_jobs.size());
  };
  partials_.clear();
  RowPhase rows = {static_cast<int>(bound_->tile_jobs.size()), 0, 0, tiles.tiles, tiles.tiles_per_chunk};
  rows.first_job_of_last = bind_steps(whole_tile);
  rows.end_of_jobs = last_tile.share < whole_tile.share ? bind_steps(last_tile) : rows.first_job_of_last;

  Stage stage = {nullptr, nullptr, tiles.chunks, 0, Stage::Kind::plain};
  for (int j = rows.first_job; j < rows.first_job_of_last; ++j) {
    stage.cost += bound_->tile_jobs[j].stage.cost * static_cast<double>(tiles.tiles);
  }
  const int operands = static_cast<int>(bound_->addresses.size());
  bound_->jobs.push_back(
      {stage, plan_.steps[group[0]].node, operands, 0, phase, pool - AddressPlanner::first_tile_pool});
  bound_->row_phases.push_back(rows);
  return phase + (partials_.empty() ? 1 : 2);
}

void RowPhaseBinder::bind_step(const Plan::Step& step, const RowTiles& tiles, RowShare rows, int phase, int time) {
  const NodeData& node = *step.node;
  const int pool = AddressPlanner::first_tile_pool + static_cast<int>(bound_->row_phases.size());
  const auto add_split = [&](int value) {
    const Layout& layout = values_[value].layout;
    Place place = addresses_.place_of(value);
    place.address.tile_step =
        layout.shape[0] / tiles.units * tiles.units_per_tile * layout.strides[0] * size_of(layout.dtype);
    addresses_.add_operand(place, phase, time);
  };
  preparer_.prepare(step, rows);
  bound_->scratch_bytes = std::max(bound_->scratch_bytes, preparer_.kernel().scratch_bytes);
  const int operands =
      addresses_.add_operand(addresses_.add_block(pool, preparer_.kernel().workspace_bytes, time, time), phase, time);
  for (int i = 0; i < node.input_count(); ++i) {
    if (step.splits[i]) {
      add_split(plan_.numbers(node.inputs[i]));
    } else {
      addresses_.add_operand(addresses_.place_of_input(node, i), phase, time);
    }
  }
  for (int value = plan_.numbers.first_of(node); value < plan_.numbers.first_of(node) + node.output_count(); ++value) {
    if (step.is_summed(value - plan_.numbers.first_of(node))) {
      addresses_.add_operand(addresses_.add_block(pool, bytes_in(values_[value].layout), time, time), phase, time);
    } else {
      add_split(value);
    }
  }
  for (const Stage& stage : preparer_.kernel().stages)
    bound_->tile_jobs.push_back({stage, &node, operands, node.input_count()});
  preparer_.note_work(bound_->tile_jobs);
  for (int slot = step.first_summed; slot < node.output_count(); ++slot) {
    const int term = operands + node.input_count() + slot;
    add_partial_sum(step, slot, tiles, {{}, addresses_.block_of_operand(term)}, phase,
                    rows.share == tiles.units_per_tile);
  }
}

// After each tile, its term goes into its chunk's partial sum. The phase after the tiles adds those up, in order.
void RowPhaseBinder::add_partial_sum(const Plan::Step& step, int slot, const RowTiles& tiles, Place term, int phase,
                                     bool is_first) {
  const int value = plan_.numbers.first_of(*step.node) + slot;
  const DType dtype = values_[value].layout.dtype;
  const std::int64_t count = values_[value].layout.shape.elements();
  const PartialSums sums(dtype, tiles.chunks, count, alignment);
  const auto add = kernels<ReduceKernels>().accumulate;
  if (is_first)
    partials_.push_back(addresses_.add_block(AddressPlanner::transient_pool, sums.bytes(), phase, phase + 1));
  const Place partials = partials_[next_partial_++];

  preparer_.context_for(*step.node).serial(costs::partial_sum_cost * static_cast<double>(count), [=](const Task& task) {
    std::byte* partial = task.output(0) + sums.offset(tile_of(task) / tiles.tiles_per_chunk);
    if (tile_of(task) % tiles.tiles_per_chunk == 0) {
      std::memcpy(partial, task.input(0), count * size_of(dtype));
    } else {
      add(dtype, partial, task.input(0), count);
    }
  });
  bound_->tile_jobs.push_back({preparer_.kernel().stages[0], step.node, addresses_.add_operand({}, phase), 1});
  addresses_.add_operand(term, phase);
  addresses_.add_operand(partials, phase);
  if (!is_first) return;

  preparer_.context_for(*step.node).serial(sums.element_cost() * static_cast<double>(count), [sums](const Task& task) {
    sums.add(task.output(0), task.input(0), 0, sums.elements());
  });
  bound_->jobs.push_back({preparer_.kernel().stages[0], step.node, addresses_.add_operand({}, phase), 1, phase + 1});
  addresses_.add_operand(partials, phase + 1);
  addresses_.add_operand(addresses_.place_of(value), phase + 1);
}

}  // namespace symgrad::detail
