#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace symgrad::detail::sparsity {

/// The elements of x on which one element of a value depends, as a number that `IndexSets` gave out.
using Set = std::int32_t;

/// An element that is zero in every run. It depends on nothing, and neither does its product with another.
inline constexpr Set always_zero = 0;
/// Any other element that depends on nothing.
inline constexpr Set independent = 1;

/// An element of an integer value has no set. It is `independent` or, if it is certainly some index, this.
constexpr Set known_index(std::int64_t index) {
  return index >= 0 && index < std::numeric_limits<Set>::max() ? static_cast<Set>(-1 - index) : independent;
}
/// The inverse of that. It is negative for any other element.
constexpr std::int64_t index_in(Set element) { return -1 - std::int64_t{element}; }

/// Sets of indices, as binary tries that share their equal branches. Equal sets have equal numbers, and a union costs
/// only the branches in which its operands differ. So adding one index to a set of n takes log n time and memory.
class IndexSets {
 public:
  IndexSets();

  /// The set of that index alone.
  Set single(std::int32_t index);
  /// That of a sum of two elements, or of a choice between them.
  Set join(Set a, Set b);
  /// That of a product of two elements.
  Set product(Set a, Set b) { return a == always_zero || b == always_zero ? always_zero : join(a, b); }
  /// That of a sum of many. It overwrites `terms`.
  Set join_all(std::span<Set> terms);

  std::int64_t size(Set set) const { return nodes_[set].size; }
  /// Appends the indices, ascending.
  void list(Set set, std::vector<std::int32_t>& indices) const;

 private:
  /// With b the lowest set bit of `key`, it holds the leaves whose keys differ from `key` by less than b. The leaf with
  /// the key 2 k + 1 holds the indices from 64 k on.
  struct Node {
    std::uint32_t key;
    std::uint32_t size;
    std::uint64_t content;  // A bit for each index of a leaf, or the two halves of a branch.

    std::uint32_t reach() const { return key & (0 - key); }
    Set low() const { return static_cast<Set>(content >> 32); }
    Set high() const { return static_cast<Set>(content & 0xFFFFFFFF); }
  };
  struct Union {
    Set a, b, result;
  };

  Set leaf(std::uint32_t key, std::uint64_t bits);
  Set branch(std::uint32_t key, Set low, Set high);
  Set number_of(const Node& node);
  Set& place_of(const Node& node);
  Set join_tries(Set a, Set b);

  std::vector<Node> nodes_;
  std::vector<Set> table_;     // Finds a node by its contents. Free places hold 0.
  std::vector<Union> recent_;  // By a hash of the operands.
};

}  // namespace symgrad::detail::sparsity
