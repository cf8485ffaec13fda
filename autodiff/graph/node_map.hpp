#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

#include "look_ahead.hpp"

namespace symgrad::detail {

/// A `T` for some nodes of a graph, in the order of their ids.
///
/// It is a table by id, of which only one bit for each node is ever cleared or searched. So a walk over a small part of
/// a large graph stays cheap, and one over all of it neither hashes nor sorts.
template <class T>
class NodeMap {
 public:
  /// An empty map, which can hold the nodes with ids from `first` up to but not including `end`.
  NodeMap(int first, int end)
      : first_(first), count_(std::max(end - first, 0)), bits_((count_ + 63) / 64), slots_(new Slot[count_]) {}

  /// Null unless the node has been added. Any id will do.
  T* find(const NodeData& node) const {
    const std::size_t i = node.id - first_;
    return contains(i) ? &slots_[i].entry.value : nullptr;
  }

  /// Adds the node with a default value, if it is new.
  T& operator[](NodeData& node) {
    const std::size_t i = node.id - first_;
    if (!contains(i)) std::construct_at(&slots_[i].entry, Entry{&node, {}});
    bits_[i / 64] |= std::uint64_t{1} << i % 64;
    return slots_[i].entry.value;
  }

  /// Calls `visit(node, value)` for each node, producers first. It must add none.
  template <class Visit>
  void for_each(const Visit& visit) {
    for (std::size_t word = 0; word < bits_.size(); ++word) {
      for (std::uint64_t rest = bits_[word]; rest != 0; rest &= rest - 1) {
        visit_at(64 * word + std::countr_zero(rest), 1, visit);
      }
    }
  }

  /// As `for_each`, but readers first. It may add earlier nodes, which are visited too.
  template <class Visit>
  void sweep(const Visit& visit) {
    for (std::size_t word = bits_.size(); word-- > 0;) {
      for (std::uint64_t unseen = ~std::uint64_t{0}; (bits_[word] & unseen) != 0;) {
        const int bit = 63 - std::countl_zero(bits_[word] & unseen);
        unseen = (std::uint64_t{1} << bit) - 1;
        visit_at(64 * word + bit, -1, visit);
      }
    }
  }

 private:
  static_assert(std::is_trivially_destructible_v<T>);

  struct Entry {
    NodeData* node;
    T value;
  };
  // Its memory stays untouched until a node is added.
  union Slot {
    Slot() {}
    Entry entry;
  };

  bool contains(std::size_t i) const { return i < count_ && (bits_[i / 64] >> i % 64 & 1) != 0; }

  template <class Visit>
  void visit_at(std::size_t i, int direction, const Visit& visit) {
    const std::ptrdiff_t ahead = look_ahead * direction;
    if (contains(i + 2 * ahead)) prefetch_node(*slots_[i + 2 * ahead].entry.node);
    if (contains(i + ahead)) prefetch_producers(*slots_[i + ahead].entry.node);
    visit(*slots_[i].entry.node, slots_[i].entry.value);
  }

  int first_;
  std::size_t count_;
  std::vector<std::uint64_t> bits_;
  std::unique_ptr<Slot[]> slots_;
};

}  // namespace symgrad::detail
