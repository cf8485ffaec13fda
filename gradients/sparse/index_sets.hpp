#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace symgrad::detail::sparsity {

/// The elements of x on which one element of a value depends, as an id that `IndexSets` gave out.
using Set = std::int32_t;

/// An element that is zero in every run. It depends on nothing, and neither does its product with another.
inline constexpr Set always_zero = 0;
/// Any other element that depends on nothing.
inline constexpr Set independent = 1;

/// Encodes an integer element that is known to be `index`, as a negative Set. An unknown integer is `independent`.
constexpr Set known_index(std::int64_t index) {
  return index >= 0 && index < std::numeric_limits<Set>::max() ? static_cast<Set>(-1 - index) : independent;
}
/// Decodes `known_index`. The result is negative for any other element.
constexpr std::int64_t index_in(Set element) { return -1 - std::int64_t{element}; }

/// Sets of indices, as hash-consed Patricia tries. Equal sets have equal ids, and a union costs only the branches in
/// which its operands differ. So adding one index to a set of n takes log n time and memory.
class IndexSets {
 public:
  IndexSets();

  /// The set of that index alone.
  Set single(std::int32_t index);
  /// The set of a sum of two elements, or of a choice between them: their union.
  Set join(Set a, Set b);
  /// The set of a product of two elements.
  Set product(Set a, Set b) { return a == always_zero || b == always_zero ? always_zero : join(a, b); }
  /// The set of a sum of many elements. It overwrites `terms`.
  Set join_all(std::span<Set> terms);

  std::int64_t size(Set set) const { return nodes_[set].size; }
  /// Appends the indices, ascending.
  void list(Set set, std::vector<std::int32_t>& indices) const;

 private:
  /// A leaf has the odd key 2 k + 1, and holds the indices from 64 k to 64 k + 63. A branch has an even key, and holds
  /// the leaves whose keys differ from it by less than its lowest set bit, `radius()`.
  struct Node {
    std::uint32_t key;
    std::uint32_t size;
    std::uint64_t content;  // A bit for each index of a leaf, or the two halves of a branch.

    std::uint32_t radius() const { return key & (0 - key); }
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
  std::vector<Set> table_;     // A hash table of the nodes. Free places hold 0.
  std::vector<Union> recent_;  // A cache of unions, by a hash of the operands.
};

}  // namespace symgrad::detail::sparsity
