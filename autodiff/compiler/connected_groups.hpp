#pragma once

#include "rewriter.hpp"

namespace symgrad::detail {

/// The nodes of a program, as sets that could each become one node without making a cycle.
///
/// As in `fuse`, only nodes with the same number of other sets between them and the end are joined.
class ConnectedGroups {
 public:
  using CanJoin = std::function<bool(const NodeData&, int input)>;

  /// `can_join` says whether a node may be in one set with the producer of that input. A node that `is_eager` goes with
  /// the set that makes its inputs, however late its readers come.
  ConnectedGroups(const Program& program, const Rewriter& rewriter, const CanJoin& can_join,
                  const std::function<bool(const NodeData&)>& is_eager = {});

  /// Producers come first, among the sets and within each.
  const std::vector<std::vector<NodeData*>>& all() const { return groups_; }
  /// The outputs of a set that others read.
  std::vector<Value> results_of(const std::vector<NodeData*>& group) const;

 private:
  const ValueNumbers& numbers_;
  std::vector<std::vector<NodeData*>> groups_;
  std::vector<char> escapes_;
};

}  // namespace symgrad::detail
