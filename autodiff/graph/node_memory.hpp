#pragma once

#include <deque>
#include <memory_resource>
#include <span>
#include <vector>

#include "extent.hpp"

namespace symgrad::detail {

struct NodeData;
struct Value;

using NodeList = std::pmr::deque<NodeData>;

/// The slow part of `same_type`.
bool same_extents_and_values(const ValueType& a, const ValueType& b);

/// True if a shape rule cannot tell the two apart.
inline bool same_type(const ValueType& a, const ValueType& b) {
  if (&a == &b) return true;
  if (a.dtype != b.dtype || a.shape.size() != b.shape.size() || a.values.size() != b.values.size()) return false;
  return (a.shape.empty() && a.values.empty()) || same_extents_and_values(a, b);
}

/// True if the type holds no symbol.
bool is_plain(const ValueType& type);

/// A node's inputs or output types, which its graph's NodeMemory holds. A copy into a vector can be changed freely.
template <class T>
struct NodeItems : std::span<T> {
  NodeItems(std::span<T> items = {}) : std::span<T>(items) {}
  operator std::vector<std::remove_const_t<T>>() const { return {this->begin(), this->end()}; }
};

/// Holds a graph's nodes, with their inputs and output types, for as long as the graph lives.
///
/// Most nodes have the type of one of their inputs, and share it. So a node seldom needs an allocation of its own.
class NodeMemory {
 public:
  /// Hands out parts of blocks that grow, so that the nodes of a large graph are contiguous.
  std::pmr::memory_resource* arena() { return &arena_; }
  /// A lasting copy of `inputs`.
  std::span<Value> keep_inputs(std::span<const Value> inputs);
  /// A lasting copy of `types`, which are the outputs of a node with these inputs.
  std::span<const ValueType> keep_types(std::span<const ValueType> types, std::span<const Value> inputs);

 private:
  std::pmr::monotonic_buffer_resource arena_{std::pmr::new_delete_resource()};
  std::vector<std::vector<ValueType>> types_;
};

}  // namespace symgrad::detail
