#include "node_memory.hpp"

#include <algorithm>

#include "node_data.hpp"

namespace symgrad::detail {

bool same_extents_and_values(const ValueType& a, const ValueType& b) {
  const auto same_extent = [](Extent x, Extent y) {
    return x == y && x.may_be_one() == y.may_be_one() && x.is_opaque() == y.is_opaque();
  };
  return std::ranges::equal(a.shape, b.shape, same_extent) && std::ranges::equal(a.values, b.values, same_extent);
}

bool is_plain(const ValueType& type) {
  return std::ranges::all_of(type.shape, &Extent::is_known) && std::ranges::all_of(type.values, &Extent::is_known);
}

std::span<Value> NodeMemory::keep_inputs(std::span<const Value> inputs) {
  if (inputs.empty()) return {};
  Value* kept = std::pmr::polymorphic_allocator<Value>(&arena_).allocate(inputs.size());
  return {kept, std::uninitialized_copy(inputs.begin(), inputs.end(), kept)};
}

std::span<const ValueType> NodeMemory::keep_types(std::span<const ValueType> types, std::span<const Value> inputs) {
  if (types.empty()) return {};
  if (types.size() == 1) {
    for (const Value input : inputs) {
      if (same_type(input.type(), types[0])) return {&input.type(), 1};
    }
    // Constants have no inputs, but tend to be alike.
    if (!types_.empty() && same_type(types_.back()[0], types[0])) return {types_.back().data(), 1};
  }
  return types_.emplace_back(types.begin(), types.end());
}

}  // namespace symgrad::detail
