#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace symgrad::detail {

/// A hash table of the numbers of items that live elsewhere, such as the ids of nodes. It uses linear probing in one
/// array, so a look-up costs about one cache miss, and an item no allocation. Hashes must be good in their high bits.
class HashIndex {
 public:
  static constexpr int none = -1;

  /// The item with this hash for which `matches(item)` holds, or `none`.
  template <class Matches>
  int find(std::uint64_t hash, const Matches& matches) const {
    return slots_.empty() ? none : slots_[place_of(hash, matches)].item;
  }

  /// Prefetches what `find` and `insert` will read for this hash.
  void prefetch(std::uint64_t hash) const { __builtin_prefetch(slots_.data() + home_of(tag_of(hash))); }

  void insert(std::uint64_t hash, int item) {
    reserve(size_ + 1);
    put({tag_of(hash), item});
    ++size_;
  }

  /// Does nothing if the item is not there.
  void erase(std::uint64_t hash, int item) {
    if (slots_.empty()) return;
    const std::size_t gap = place_of(hash, [&](int other) { return other == item; });
    if (slots_[gap].item == none) return;
    --size_;
    // The rest of the run is put in again, since a search would now stop at the gap.
    slots_[gap] = {};
    for (std::size_t i = next(gap); slots_[i].item != none; i = next(i)) put(std::exchange(slots_[i], {}));
  }

  /// Makes room for that many items in all.
  void reserve(std::size_t count) {
    if (3 * count <= 2 * slots_.size()) return;
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(3 * count + 8));
    for (const Slot slot : old) {
      if (slot.item != none) put(slot);
    }
  }

 private:
  struct Slot {
    std::uint32_t tag = 0;
    int item = none;
  };

  static std::uint32_t tag_of(std::uint64_t hash) { return hash >> 32; }
  // Places grow with tags, so growing the table writes it nearly in order.
  std::size_t home_of(std::uint32_t tag) const { return std::uint64_t{tag} * slots_.size() >> 32; }
  std::size_t next(std::size_t place) const { return place + 1 < slots_.size() ? place + 1 : 0; }

  // The place of the item, or else the empty one at which the search ends.
  template <class Matches>
  std::size_t place_of(std::uint64_t hash, const Matches& matches) const {
    const std::uint32_t tag = tag_of(hash);
    std::size_t i = home_of(tag);
    while (slots_[i].item != none && !(slots_[i].tag == tag && matches(slots_[i].item))) i = next(i);
    return i;
  }

  void put(Slot slot) {
    std::size_t i = home_of(slot.tag);
    while (slots_[i].item != none) i = next(i);
    slots_[i] = slot;
  }

  std::vector<Slot> slots_;
  std::size_t size_ = 0;
};

}  // namespace symgrad::detail
