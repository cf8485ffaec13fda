#pragma once

#include "rewriter.hpp"

namespace symgrad::detail {

/// How a node can take part in a region.
enum class Role : std::uint8_t {
  none,
  map,
  pieces,
  reduction,
  lone_reduction,  // A reduction that would keep a region out of a row phase, so it gets a region to itself.
  reshape,
  part  // A view of a block of its input.
};

/// True for a node that can take part in a region.
bool may_fuse(const NodeData& node);

/// The role of each node, and which are *inlined*: never stored, but computed by each region that reads them, at the
/// positions where it does. Those are cheap maps, views of computed values, and what only a part or a piece reads.
class FusionRoles {
 public:
  FusionRoles(const Program& program, const std::vector<NodeData*>& nodes);

  Role operator[](const NodeData& node) const { return facts_[node.id].role; }
  bool is_inlined(const NodeData& node) const { return facts_[node.id].is_inlined; }
  bool has_one_reader(const NodeData& node) const { return facts_[node.id].has_one_reader; }

  /// True if the node reads that input at the position of its own result, and so could share a region with it.
  bool is_aligned(const NodeData& node, int input) const;
  /// True for the roles that read their inputs at other positions than their result's.
  static bool is_indirect(Role role) {
    return role == Role::pieces || role == Role::part || role == Role::lone_reduction;
  }

 private:
  struct Facts {
    Role role = Role::none;
    bool has_one_reader = true;   // Each output has at most one reader.
    bool may_inline = true;       // All its readers could compute it.
    bool is_displaced = false;    // Its one reader wants it at other positions, so only inlining saves storing it.
    bool feeds_indirect = false;  // These two also look through readers that may be inlined.
    bool feeds_reduction = false;
    bool is_inlined = false;
    // The rest describes the tree of inlined nodes that ends in this one.
    int size = 1;
    double cost = 0;
    std::optional<Value> source = Value();  // Its one input of full size, if it has at most one.
  };

  void note_readers(const Program& program, const std::vector<NodeData*>& nodes);
  void choose_inlined(const std::vector<NodeData*>& nodes);
  void measure_tree(const NodeData& node);

  std::vector<Facts> facts_;
};

}  // namespace symgrad::detail
