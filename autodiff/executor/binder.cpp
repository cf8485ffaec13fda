#include "binder.hpp"

#include <cstring>
#include <numeric>
#include <utility>

#include "../compiler/copy_ops.hpp"
#include "../compiler/map_kernel.hpp"
#include "../cpu/costs.hpp"
#include "../cpu/dispatch.hpp"
#include "../cpu/reduce.hpp"

namespace symgrad::detail {
namespace {

std::int64_t bytes_in(const Layout& layout) { return byte_size(layout.dtype, layout.shape); }

// What is really read: a broadcast axis repeats its memory.
double distinct_bytes(const Layout& layout) {
  auto bytes = static_cast<double>(size_of(layout.dtype));
  for (int axis = 0; axis < layout.shape.rank(); ++axis) {
    if (layout.strides[axis] != 0) bytes *= static_cast<double>(layout.shape[axis]);
  }
  return bytes;
}

void set_rows(Layout& layout, std::int64_t rows) {
  Dims dims = layout.shape.dims();
  dims[0] = rows;
  layout.shape = Shape::of(dims);
}

}  // namespace

void Binder::bind(int segment, BoundSegment& bound) {
  segment_ = segment;
  bound_ = &bound;
  bound.jobs.clear();
  bound.tile_jobs.clear();
  bound.row_phases.clear();
  bound.phases.clear();
  bound.tickets.clear();
  bound.addresses.clear();
  bound.closures.clear();
  bound.scratch_bytes = 0;
  blocks_.clear();
  address_blocks_.clear();
  check_phase_ = -1;

  for (const int step : plan_.segments[segment].steps) values_.infer(*plan_.steps[step].node);
  int phase = 0;
  for (const Plan::Level& level : plan_.segments[segment].levels) {
    if (plan_.steps[level[0][0]].commits && check_phase_ < 0) {
      check_phase_ = phase + 1;  // The phase before it is for stages that precede the commit.
      phase += 2;
    }
    int end = phase;
    for (const Plan::Group& group : level) {
      for (const int step : group) values_.lay_out(*plan_.steps[step].node);
      const RowTiles tiles = group.size() > 1 ? choose_tiles(profile(group)) : RowTiles();
      int next = phase;
      if (tiles.tiles > 1) {
        next = bind_in_tiles(group, tiles, phase);
      } else {
        for (const int step : group) next = bind_whole(plan_.steps[step], next);
      }
      end = std::max(end, next);
    }
    phase = end;
  }
  bound.check_phase = check_phase_;
  resolve_addresses();
  form_phases(bound);
}

PrepareContext Binder::context_for(const NodeData& node, std::span<const Operand> operands) {
  kernel_.stages.clear();
  kernel_.workspace_bytes = kernel_.scratch_bytes = 0;
  kernel_.flops = 0;
  return {node, {operands, layouts_, &kernel_, &bound_->closures, &states_[node.id], plan_.is_optimized}};
}

void Binder::prepare(const Plan::Step& step, Rows rows) {
  const NodeData& node = *step.node;
  const bool is_tile = rows.units > 1;
  layouts_.clear();
  for (int i = 0; i < node.input_count(); ++i) {
    Layout& layout = layouts_.emplace_back(values_[node.inputs[i]].layout);
    if (is_tile && step.splits[i]) set_rows(layout, rows.of(layout.shape[0]));
  }
  for (int slot = 0; slot < node.output_count(); ++slot) {
    Layout& layout = layouts_.emplace_back(values_[plan_.numbers.first_of(node) + slot].layout);
    if (is_tile && !step.sums_rows) set_rows(layout, rows.of(layout.shape[0]));
  }
  PrepareContext context = context_for(node, values_.operands(node));
  if (node.op->engine->view) {
    prepare_view(node, context);
  } else if (node.op->engine->map) {
    prepare_single_map(context);
  } else if (node.op->prepare) {
    node.op->prepare(context);
  } else {
    throw_for_node(node, "the op has no kernel");
  }
}

void Binder::prepare_view(const NodeData& node, PrepareContext& context) {
  for (int slot = 0; slot < node.output_count(); ++slot) {
    const ValueTable::Entry& entry = values_[plan_.numbers.first_of(node) + slot];
    if (entry.alias_of >= 0) continue;
    const StridedCopy copy(entry.layout.dtype, context.output_shape(slot), entry.layout.strides, entry.view_strides);
    prepare_copy(context, copy, 0, slot, entry.view_offset);
  }
}

// The last of `jobs` are those of the kernel that was just prepared.
void Binder::note_work(std::vector<Job>& jobs) const {
  if (kernel_.stages.empty()) return;
  Job& job = *std::ranges::max_element(jobs.end() - std::ssize(kernel_.stages), jobs.end(), {},
                                       [](const Job& each) { return each.stage.cost; });
  job.flops = kernel_.flops;
  for (const Layout& layout : layouts_) job.bytes += distinct_bytes(layout);
}

GroupProfile Binder::profile(const Plan::Group& group) {
  GroupProfile profile;
  bool is_empty = false;
  const auto count_rows = [&](const Layout& layout) {
    is_empty = is_empty || layout.shape[0] == 0;
    profile.units = std::gcd(profile.units, layout.shape[0]);
    profile.most_rows = std::max(profile.most_rows, layout.shape[0]);
  };
  for (const int index : group) {
    const Plan::Step& step = plan_.steps[index];
    prepare(step, {});
    for (const Stage& stage : kernel_.stages) profile.cost += stage.cost;
    profile.stages += static_cast<int>(kernel_.stages.size());
    for (int i = 0; i < step.node->input_count(); ++i) {
      if (step.splits[i]) count_rows(layouts_[i]);
      if (!kernel_.stages.empty())
        (step.splits[i] ? profile.split_bytes : profile.whole_bytes) += distinct_bytes(layouts_[i]);
    }
    for (std::size_t i = step.splits.size(); i < layouts_.size(); ++i) {
      if (!step.sums_rows) count_rows(layouts_[i]);
      if (!kernel_.stages.empty())
        (step.sums_rows ? profile.summed_bytes : profile.made_bytes) += distinct_bytes(layouts_[i]);
    }
  }
  return is_empty ? GroupProfile() : profile;
}

Binder::Place Binder::add_block(int pool, std::int64_t bytes, int birth, int death) {
  if (bytes == 0) return {};
  blocks_.push_back({pool, bytes, birth, pool == lasting_pool ? std::numeric_limits<int>::max() : death});
  return {{}, static_cast<int>(blocks_.size()) - 1};
}

void Binder::place_output(int value, int birth, int death) {
  ValueTable::Entry& entry = values_[value];
  const Plan::ValueUse& use = plan_.values[value];
  Place place;
  if (entry.alias_of >= 0) {
    place = place_of(entry.alias_of);
    place.address.offset += entry.view_offset;
  } else if (use.result >= 0) {
    place.address.base = values_.result_base(use.result);
  } else {
    place = add_block(use.leaves_segment ? lasting_pool : transient_pool, bytes_in(entry.layout), birth, death);
  }
  entry.address = place.address;
  entry.block = place.block;
}

// Keeps the operand's block alive until `phase` or, if it holds one tile, until the step at `time` within the tile.
int Binder::add_operand(Place place, int phase, int time) {
  if (place.block >= 0) {
    MemoryBlock& block = blocks_[place.block];
    block.death = std::max(block.death, block.pool >= first_tile_pool ? time : phase);
  }
  bound_->addresses.push_back(place.address);
  address_blocks_.push_back(place.block);
  return static_cast<int>(bound_->addresses.size());
}

int Binder::bind_whole(const Plan::Step& step, int phase) {
  const NodeData& node = *step.node;
  prepare(step, {});
  bound_->scratch_bytes = std::max(bound_->scratch_bytes, kernel_.scratch_bytes);
  const int last = phase + std::max(static_cast<int>(kernel_.stages.size()), 1) - 1;
  const int first = step.commits ? check_phase_ - 1 : phase;
  const int operands = add_operand(add_block(transient_pool, kernel_.workspace_bytes, first, last), last);
  for (int i = 0; i < node.input_count(); ++i) {
    add_operand(node.reads_data(i) ? place_of(plan_.numbers(node.inputs[i])) : Place(), last);
  }
  for (int slot = 0; slot < node.output_count(); ++slot) {
    place_output(plan_.numbers.first_of(node) + slot, phase, last);
    add_operand(place_of(plan_.numbers.first_of(node) + slot), last);
  }
  for (const Stage& stage : kernel_.stages) {
    const bool is_early = step.commits && (stage.kind == Stage::Kind::check || stage.precedes_commit);
    const int own_phase = !is_early ? phase++ : stage.precedes_commit ? check_phase_ - 1 : check_phase_;
    bound_->jobs.push_back({stage, &node, operands, node.input_count(), own_phase});
  }
  note_work(bound_->jobs);
  return phase;
}

int Binder::bind_in_tiles(const Plan::Group& group, const RowTiles& tiles, int phase) {
  const int pool = first_tile_pool + static_cast<int>(bound_->row_phases.size());
  const Rows whole_tile = {tiles.units_per_tile, tiles.units};
  const Rows last_tile = {tiles.units - (tiles.tiles - 1) * tiles.units_per_tile, tiles.units};
  for (int time = 0; time < std::ssize(group); ++time) {
    const Plan::Step& step = plan_.steps[group[time]];
    for (int slot = 0; slot < step.node->output_count(); ++slot) {
      const int value = plan_.numbers.first_of(*step.node) + slot;
      ValueTable::Entry& entry = values_[value];
      if (step.sums_rows || entry.alias_of >= 0 || plan_.values[value].leaves_group ||
          plan_.values[value].result >= 0) {
        place_output(value, phase + (step.sums_rows ? 1 : 0), phase);
      } else {
        entry.address = {};
        entry.block = add_block(pool, whole_tile.of(bytes_in(entry.layout)), time, time).block;
      }
    }
  }
  const auto bind_steps = [&](Rows rows) {
    next_partial_ = 0;
    for (int time = 0; time < std::ssize(group); ++time)
      bind_tile_step(plan_.steps[group[time]], tiles, rows, phase, time);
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
  bound_->jobs.push_back({stage, plan_.steps[group[0]].node, operands, 0, phase, pool - first_tile_pool});
  bound_->row_phases.push_back(rows);
  return phase + (partials_.empty() ? 1 : 2);
}

void Binder::bind_tile_step(const Plan::Step& step, const RowTiles& tiles, Rows rows, int phase, int time) {
  const NodeData& node = *step.node;
  const int pool = first_tile_pool + static_cast<int>(bound_->row_phases.size());
  const auto add_split = [&](int value) {
    const Layout& layout = values_[value].layout;
    Place place = place_of(value);
    place.address.tile_step =
        layout.shape[0] / tiles.units * tiles.units_per_tile * layout.strides[0] * size_of(layout.dtype);
    add_operand(place, phase, time);
  };
  prepare(step, rows);
  bound_->scratch_bytes = std::max(bound_->scratch_bytes, kernel_.scratch_bytes);
  const int operands = add_operand(add_block(pool, kernel_.workspace_bytes, time, time), phase, time);
  for (int i = 0; i < node.input_count(); ++i) {
    if (step.splits[i]) {
      add_split(plan_.numbers(node.inputs[i]));
    } else {
      add_operand(node.reads_data(i) ? place_of(plan_.numbers(node.inputs[i])) : Place(), phase, time);
    }
  }
  for (int value = plan_.numbers.first_of(node); value < plan_.numbers.first_of(node) + node.output_count(); ++value) {
    if (step.sums_rows) {
      add_operand(add_block(pool, bytes_in(values_[value].layout), time, time), phase, time);
    } else {
      add_split(value);
    }
  }
  for (const Stage& stage : kernel_.stages) bound_->tile_jobs.push_back({stage, &node, operands, node.input_count()});
  note_work(bound_->tile_jobs);
  for (int slot = 0; step.sums_rows && slot < node.output_count(); ++slot) {
    const int term = operands + node.input_count() + slot;
    add_partial_sum(step, slot, tiles, {{}, address_blocks_[term]}, phase, rows.share == tiles.units_per_tile);
  }
}

// After each tile, its term goes into its chunk's partial sum. The phase after the tiles adds those up, in order.
void Binder::add_partial_sum(const Plan::Step& step, int slot, const RowTiles& tiles, Place term, int phase,
                             bool is_first) {
  const int value = plan_.numbers.first_of(*step.node) + slot;
  const DType dtype = values_[value].layout.dtype;
  const std::int64_t count = values_[value].layout.shape.elements();
  const std::int64_t stride = round_up(count * size_of(dtype), alignment);
  const ReduceKernels& reduce = kernels<ReduceKernels>();
  if (is_first) partials_.push_back(add_block(transient_pool, stride * tiles.chunks, phase, phase + 1));
  const Place partials = partials_[next_partial_++];

  context_for(*step.node, {})
      .serial(costs::partial_sum_cost * static_cast<double>(count), [=, add = reduce.accumulate](const Task& task) {
        std::byte* partial = task.output(0) + tile_of(task) / tiles.tiles_per_chunk * stride;
        if (tile_of(task) % tiles.tiles_per_chunk == 0) {
          std::memcpy(partial, task.input(0), count * size_of(dtype));
        } else {
          add(dtype, partial, task.input(0), count);
        }
      });
  bound_->tile_jobs.push_back({kernel_.stages[0], step.node, add_operand({}, phase), 1});
  add_operand(term, phase);
  add_operand(partials, phase);
  if (!is_first) return;

  const auto add_columns = reduce.loops(Reducer::sum, dtype).columns;
  context_for(*step.node, {})
      .serial(costs::partial_sum_cost * static_cast<double>(count * tiles.chunks), [=](const Task& task) {
        add_columns(task.output(0), task.input(0), count, tiles.chunks, stride / size_of(dtype));
      });
  bound_->jobs.push_back({kernel_.stages[0], step.node, add_operand({}, phase), 1, phase + 1});
  add_operand(partials, phase + 1);
  add_operand(place_of(value), phase + 1);
}

void Binder::resolve_addresses() {
  pool_bytes_.resize(first_tile_pool + bound_->row_phases.size());
  planner_.plan(blocks_, pool_bytes_);
  bound_->transient_bytes = pool_bytes_[transient_pool];
  bound_->lasting_bytes = pool_bytes_[lasting_pool];
  bound_->tile_bytes = 0;
  for (std::size_t pool = first_tile_pool; pool < pool_bytes_.size(); ++pool) {
    bound_->tile_bytes = std::max(bound_->tile_bytes, pool_bytes_[pool]);
  }
  const auto resolve = [&](Address& address, int& index) {
    if (index < 0) return;
    const MemoryBlock& block = blocks_[std::exchange(index, -1)];
    address.offset += block.offset;
    address.base = block.pool == transient_pool ? ValueTable::transient_base
                   : block.pool == lasting_pool ? ValueTable::lasting_base(segment_)
                                                : Address::tile_memory;
  };
  for (std::size_t i = 0; i < address_blocks_.size(); ++i) resolve(bound_->addresses[i], address_blocks_[i]);
  for (const int index : plan_.segments[segment_].steps) {
    const NodeData& node = *plan_.steps[index].node;
    for (int value = plan_.numbers.first_of(node); value < plan_.numbers.first_of(node) + node.output_count();
         ++value) {
      resolve(values_[value].address, values_[value].block);
    }
  }
}

}  // namespace symgrad::detail
