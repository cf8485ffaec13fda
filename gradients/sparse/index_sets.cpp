#include "index_sets.hpp"

#include <bit>
#include <limits>

#include "../../autodiff/graph/node_data.hpp"
#include "../../autodiff/tensor/hash.hpp"

namespace symgrad::detail::sparsity {
namespace {

std::uint64_t pair_of(Set a, Set b) { return static_cast<std::uint64_t>(a) << 32 | static_cast<std::uint64_t>(b); }

}  // namespace

IndexSets::IndexSets() : nodes_(independent + 1), table_(1 << 10), recent_(1 << 15) {}

Set& IndexSets::place_of(const Node& node) {
  for (std::uint64_t hash = mix(node.content ^ mix(node.key));; ++hash) {
    Set& place = table_[hash & (table_.size() - 1)];
    if (place == 0 || (nodes_[place].key == node.key && nodes_[place].content == node.content)) return place;
  }
}

Set IndexSets::number_of(const Node& node) {
  if (2 * nodes_.size() > table_.size()) {
    if (table_.size() > std::numeric_limits<Set>::max()) {
      fail<ResourceExhausted>("the pattern is too intricate to be found from the graph; give it as an option");
    }
    table_.assign(2 * table_.size(), 0);
    for (Set set = independent + 1; set < std::ssize(nodes_); ++set) place_of(nodes_[set]) = set;
  }
  Set& place = place_of(node);
  if (place != 0) return place;
  nodes_.push_back(node);
  return place = static_cast<Set>(nodes_.size() - 1);
}

Set IndexSets::leaf(std::uint32_t key, std::uint64_t bits) {
  return number_of({key, static_cast<std::uint32_t>(std::popcount(bits)), bits});
}

Set IndexSets::branch(std::uint32_t key, Set low, Set high) {
  return number_of({key, nodes_[low].size + nodes_[high].size, pair_of(low, high)});
}

Set IndexSets::single(std::int32_t index) { return leaf(index / 64 * 2 + 1, std::uint64_t{1} << index % 64); }

Set IndexSets::join(Set a, Set b) {
  if (a > b) std::swap(a, b);
  if (a < always_zero && a != b) return b == always_zero ? a : independent;
  if (a <= independent || a == b) return b;
  Union& recent = recent_[mix(pair_of(a, b)) & (recent_.size() - 1)];
  if (recent.a != a || recent.b != b) recent = {a, b, join_tries(a, b)};
  return recent.result;
}

Set IndexSets::join_tries(Set a, Set b) {
  if (nodes_[a].radius() < nodes_[b].radius()) std::swap(a, b);
  const Node wide = nodes_[a];
  const Node other = nodes_[b];
  const bool is_low = other.key < wide.key;
  if (wide.key == other.key) {
    if (wide.radius() == 1) return leaf(wide.key, wide.content | other.content);
    return branch(wide.key, join(wide.low(), other.low()), join(wide.high(), other.high()));
  }
  const std::uint32_t first_difference = std::bit_floor(wide.key ^ other.key);
  if (first_difference > wide.radius())
    return branch((wide.key & (0 - first_difference)) | first_difference, is_low ? b : a, is_low ? a : b);
  return is_low ? branch(wide.key, join(wide.low(), b), wide.high())
                : branch(wide.key, wide.low(), join(wide.high(), b));
}

// Joins pairwise, since a running union would copy a path through the whole trie for each term.
Set IndexSets::join_all(std::span<Set> terms) {
  for (std::size_t step = 1; step < terms.size(); step *= 2) {
    for (std::size_t i = 0; i + step < terms.size(); i += 2 * step) terms[i] = join(terms[i], terms[i + step]);
  }
  return terms.empty() ? always_zero : terms[0];
}

void IndexSets::list(Set set, std::vector<std::int32_t>& indices) const {
  const Node& node = nodes_[set];
  if (node.radius() > 1) {
    list(node.low(), indices);
    return list(node.high(), indices);
  }
  for (std::uint64_t rest = node.content; rest != 0; rest &= rest - 1) {
    indices.push_back(static_cast<std::int32_t>(node.key / 2 * 64) + std::countr_zero(rest));
  }
}

}  // namespace symgrad::detail::sparsity
