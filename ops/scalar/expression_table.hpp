// Hash-consing for Reals: equal expressions get one node. A graph owns its table, which holds no handle to it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "../../autodiff/graph/hash_index.hpp"
#include "../../autodiff/graph/node_data.hpp"

namespace symgrad::detail {

class ExpressionTable {
 public:
  struct Key {
    /// Whatever tells the kinds of expressions apart, such as the address of an op.
    const void* kind;
    /// The ids of the operands, from `id_of`.
    std::array<std::uint64_t, 3> operands = {};

    bool operator==(const Key&) const = default;
  };

  /// An expression's value is `value`, or its negative.
  struct Entry {
    Value value;
    bool is_negated = false;
  };

  static ExpressionTable& of(GraphData& graph);
  static std::uint64_t id_of(Value value);
  /// The id of a number's magnitude. It never equals the id of a value.
  static std::uint64_t id_of(double number);

  /// The entry for `key`, which `build()` makes if there is none that new nodes of `graph` may use.
  template <class Build>
  Entry find_or_build(const GraphData& graph, const Key& key, const Build& build) {
    const std::uint64_t hash = hash_of(key);
    const int place = index_.find(hash, [&](int item) { return items_[item].key == key; });
    if (place != HashIndex::none && is_usable(*items_[place].entry.value.node, graph)) return items_[place].entry;
    const Entry entry = build();
    if (place != HashIndex::none) return items_[place].entry = entry;
    items_.push_back({key, entry});
    index_.insert(hash, static_cast<int>(items_.size()) - 1);
    return entry;
  }

 private:
  struct Item {
    Key key;
    Entry entry;
  };

  static std::uint64_t hash_of(const Key& key);
  static bool is_usable(const NodeData& node, const GraphData& graph);

  std::vector<Item> items_;
  HashIndex index_;
};

}  // namespace symgrad::detail
