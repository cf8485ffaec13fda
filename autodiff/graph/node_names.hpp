#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "hash_index.hpp"
#include "node_memory.hpp"

namespace symgrad::detail {

struct NodeData;

/// Keeps the names of a graph's nodes unique, and finds nodes by them.
class NodeNames {
 public:
  explicit NodeNames(NodeList& nodes) : nodes_(nodes) {}

  /// The node that a name stands for, or null.
  NodeData* find(std::string_view name) const;
  /// `prefix` and `name`, with a suffix such as "_2" if that is taken. The text lasts until the next call.
  const std::string& unused(std::string_view prefix, std::string_view name);

  /// Gives `node` an unused name in place of the one that it has, if any.
  void give(NodeData& node, std::string_view prefix, std::string_view name);
  /// Frees the name of a node that is about to be removed.
  void release(const NodeData& node);
  /// From now on, the name of `holder` finds `target`.
  void redirect(const NodeData& holder, NodeData& target) { redirected_[&holder] = &target; }

 private:
  int holder_of(std::string_view name, std::uint64_t hash) const;
  bool candidate_is_taken();

  NodeList& nodes_;
  HashIndex ids_;
  std::unordered_map<const NodeData*, NodeData*> redirected_;
  std::unordered_map<std::string, int> last_suffix_;  // Where the search for a suffix starts, unless that is at 1.
  std::string candidate_;
  std::uint64_t candidate_hash_ = 0;
};

}  // namespace symgrad::detail
