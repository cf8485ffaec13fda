#include "address_planner.hpp"

#include <limits>
#include <utility>

namespace symgrad::detail {

void AddressPlanner::begin(BoundSegment& bound) {
  bound_ = &bound;
  blocks_.clear();
  address_blocks_.clear();
}

Place AddressPlanner::add_block(int pool, std::int64_t bytes, int birth, int death) {
  if (bytes == 0) return {};
  blocks_.push_back({pool, bytes, birth, pool == lasting_pool ? std::numeric_limits<int>::max() : death});
  return {{}, static_cast<int>(blocks_.size()) - 1};
}

void AddressPlanner::place_output(int value, int birth, int death) {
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

int AddressPlanner::add_operand(Place place, int phase, int time) {
  if (place.block >= 0) {
    MemoryBlock& block = blocks_[place.block];
    block.death = std::max(block.death, block.pool >= first_tile_pool ? time : phase);
  }
  bound_->addresses.push_back(place.address);
  address_blocks_.push_back(place.block);
  return static_cast<int>(bound_->addresses.size());
}

void AddressPlanner::resolve(int segment) {
  pool_bytes_.resize(first_tile_pool + bound_->row_phases.size());
  planner_.plan(blocks_, pool_bytes_);
  bound_->transient_bytes = pool_bytes_[transient_pool];
  bound_->lasting_bytes = pool_bytes_[lasting_pool];
  bound_->tile_bytes = 0;
  for (std::size_t pool = first_tile_pool; pool < pool_bytes_.size(); ++pool) {
    bound_->tile_bytes = std::max(bound_->tile_bytes, pool_bytes_[pool]);
  }
  const auto make_final = [&](Address& address, int& index) {
    if (index < 0) return;
    const MemoryBlock& block = blocks_[std::exchange(index, -1)];
    address.offset += block.offset;
    address.base = block.pool == transient_pool ? ValueTable::transient_base
                   : block.pool == lasting_pool ? ValueTable::lasting_base(segment)
                                                : Address::tile_memory;
  };
  for (std::size_t i = 0; i < address_blocks_.size(); ++i) make_final(bound_->addresses[i], address_blocks_[i]);
  for (const int index : plan_.segments[segment].steps) {
    const NodeData& node = *plan_.steps[index].node;
    for (int value = plan_.numbers.first_of(node); value < plan_.numbers.first_of(node) + node.output_count();
         ++value) {
      make_final(values_[value].address, values_[value].block);
    }
  }
}

}  // namespace symgrad::detail
