#include "fuse.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "../graph/forms.hpp"
#include "disjoint_sets.hpp"
#include "fused_op.hpp"
#include "fusion_roles.hpp"
#include "joined_node.hpp"

namespace symgrad::detail {
namespace {

/// The nodes of one Fused node: its own, and the inlined ones that it computes again.
struct Region {
  std::vector<NodeData*> members;
  std::vector<NodeData*> inlined;
  int borders = 0;
};

// A node's depth is the largest number of unfusable edges on a path from it to the results. Only nodes of equal depth
// are joined, so no path can leave a region and come back.
class Fuser {
 public:
  explicit Fuser(const Program& program)
      : program_(program),
        rewriter_(program),
        joiner_(rewriter_, fused_op(), 1),
        roles_(program, rewriter_.nodes()),
        depth_(program.graph->nodes.size()),
        greatest_(depth_.size(), std::numeric_limits<int>::max()),
        sets_(depth_.size()),
        visitor_(depth_.size(), -1) {}

  Program run() {
    find_depths();
    join_neighbours();
    move_up_to_siblings();
    sets_ = DisjointSets(depth_.size());
    join_neighbours();
    form_regions();
    const std::vector<bool> escapes = find_escaping();
    for (Region& region : regions_) {
      if (region.members.size() + region.inlined.size() == 1) {
        rewriter_.keep(*region.members[0]);
      } else {
        replace(region, escapes);
      }
    }
    return rewriter_.finish();
  }

 private:
  bool is_inlined(Value value) const { return roles_.is_inlined(*value.node); }
  bool computes(const NodeData& node) const { return roles_[node] == Role::map || roles_[node] == Role::pieces; }
  bool is_reduction(const NodeData& node) const { return roles_[node] == Role::reduction; }
  bool can_join(const NodeData& node) const { return computes(node) || is_reduction(node); }

  // 0 if the input may be computed in the region that reads it, else 1. A view that stays a node has its input's depth.
  int distance(const NodeData& node, int input) const {
    if (is_inlined(node.inputs[input]) || (node.op->engine->view && !roles_.is_inlined(node))) return 0;
    const bool is_inside = can_join(node) || roles_.is_inlined(node);
    return is_inside && !is_displaced_[node.id] && roles_.is_aligned(node, input) && computes(*node.inputs[input].node)
               ? 0
               : 1;
  }

  void find_depths() {
    is_displaced_.resize(depth_.size());
    for (const NodeData* node : rewriter_.nodes() | std::views::reverse) {
      for (int i = 0; i < node->input_count(); ++i) {
        const int made = node->inputs[i].node->id;
        depth_[made] = std::max(depth_[made], depth_[node->id] + distance(*node, i));
        if (is_inlined(node->inputs[i]) && (is_displaced_[node->id] || !roles_.is_aligned(*node, i)))
          is_displaced_[made] = true;
      }
    }
  }

  // Calls `visit(reader, i)` for the inputs of `node`, and for those of the inlined nodes that it reaches.
  // Each inlined node is entered once until `visitor_number_` changes.
  template <class Visit>
  void walk_tree(const NodeData& node, const Visit& visit) {
    for (std::vector<const NodeData*> pending = {&node}; !pending.empty();) {
      const NodeData& reader = *pending.back();
      pending.pop_back();
      for (int i = 0; i < reader.input_count(); ++i) {
        const Value input = reader.inputs[i];
        if (is_inlined(input) && std::exchange(visitor_[input.node->id], visitor_number_) == visitor_number_) continue;
        if (visit(reader, i) && is_inlined(input)) pending.push_back(input.node);
      }
    }
  }

  // Joins a node with what it reads, and with siblings that read the same.
  void join_neighbours() {
    std::map<std::pair<int, int>, int> first_reader;  // By value and depth.
    for (const NodeData* node : rewriter_.nodes()) {
      if (!can_join(*node) || roles_.is_inlined(*node)) continue;
      ++visitor_number_;
      walk_tree(*node, [&](const NodeData& reader, int i) {
        const Value input = reader.inputs[i];
        if (!roles_.is_aligned(reader, i) || is_inlined(input)) return roles_.is_aligned(reader, i);
        const bool is_made_here = depth_[input.node->id] == depth_[node->id];
        const std::pair key(rewriter_.numbers()(input), depth_[node->id]);
        if (is_made_here || !may_fail(*node))
          sets_.join(node->id, is_made_here ? input.node->id : first_reader.try_emplace(key, node->id).first->second);
        return true;
      });
    }
  }

  // The nodes that are not inlined, producers first. Reductions come last in their set.
  std::vector<NodeData*> nodes_by_set() {
    std::vector<NodeData*> nodes = rewriter_.nodes();
    std::erase_if(nodes, [&](const NodeData* node) { return roles_.is_inlined(*node); });
    std::ranges::sort(nodes, {}, [&](NodeData* node) {
      return std::tuple(-depth_[node->id], sets_.find(node->id), is_reduction(*node), node->id);
    });
    return nodes;
  }

  // A view can move up with its readers, and a node without inputs is there from the start.
  int greatest_depth(const NodeData& node) const {
    if (!node.op->engine->view && !node.inputs.empty()) return depth_[node.id];
    int greatest = std::numeric_limits<int>::max();
    for (const Value input : node.inputs) greatest = std::min(greatest, greatest_[input.node->id]);
    return greatest;
  }

  // Depths count from the results, so the gradient of a norm's gain, say, starts far from the other readers of its
  // operands. Each set moves earlier, as far as its inputs allow, to the depth at which most of its operands are loaded
  // anyway.
  void move_up_to_siblings() {
    std::multimap<int, int> depths_of_use;  // By value.
    const std::vector<NodeData*> nodes = nodes_by_set();
    for (auto first = nodes.begin(), last = first; first != nodes.end(); first = last) {
      const int set = sets_.find((*first)->id);
      last = std::find_if(first, nodes.end(), [&](const NodeData* node) { return sets_.find(node->id) != set; });
      greatest_[set] = greatest_depth(**first);
      if (!can_join(**first)) continue;
      int deepest = std::numeric_limits<int>::max();
      std::set<int> shared;
      ++visitor_number_;
      for (const NodeData* node : std::span(first, last)) {
        walk_tree(*node, [&](const NodeData& reader, int i) {
          const Value input = reader.inputs[i];
          if (is_inlined(input) || sets_.find(input.node->id) == set) return true;
          if (roles_.is_aligned(reader, i) && !is_displaced_[reader.id]) shared.insert(rewriter_.numbers()(input));
          deepest = std::min(deepest, greatest_[input.node->id] - distance(reader, i));
          return true;
        });
      }
      std::map<int, int> votes = {{depth_[set], 0}};
      for (const int value : shared) {
        const auto [begin, end] = depths_of_use.equal_range(value);
        for (const auto& [number, depth] : std::ranges::subrange(begin, end)) {
          if (depth >= depth_[set] && depth <= deepest) ++votes[depth];
        }
      }
      const int depth = std::ranges::max_element(votes, {}, &std::pair<const int, int>::second)->first;
      for (NodeData* node : std::span(first, last)) {
        greatest_[node->id] = depth_[node->id] = depth;
        if (computes(*node)) depths_of_use.emplace(rewriter_.numbers()({node}), depth);
      }
      for (const int value : shared) {
        if (depths_of_use.count(value) == costs::most_sibling_depths) depths_of_use.erase(depths_of_use.find(value));
        depths_of_use.emplace(value, depth);
      }
    }
    find_depths();
  }

  void add_member(Region& region, NodeData& node) {
    const auto count_borders = [&](const NodeData& each) {
      if (roles_[each] == Role::pieces) region.borders += 1 + each.op->engine->borders(each);
    };
    region.members.push_back(&node);
    count_borders(node);
    walk_tree(node, [&](const NodeData& reader, int i) {
      if (is_inlined(reader.inputs[i])) count_borders(*region.inlined.emplace_back(reader.inputs[i].node));
      return true;
    });
  }

  // Reductions start a region of their own if pieces cut the space into several nests.
  void form_regions() {
    for (NodeData* node : nodes_by_set()) {
      const Region* last = regions_.empty() ? nullptr : &regions_.back();
      const bool continues = last != nullptr && sets_.find(last->members[0]->id) == sets_.find(node->id) &&
                             std::ssize(last->members) + std::ssize(last->inlined) < costs::most_region_nodes &&
                             last->borders <= (is_reduction(*node) ? 0 : costs::most_borders);
      if (!continues) ++visitor_number_;
      add_member(continues ? regions_.back() : regions_.emplace_back(), *node);
    }
  }

  std::vector<bool> find_escaping() const {
    std::vector<const Region*> region_of(depth_.size());
    std::vector<bool> escapes(depth_.size());
    for (const Region& region : regions_) {
      for (const NodeData* node : region.members) region_of[node->id] = &region;
      for (const auto* nodes : {&region.members, &region.inlined}) {
        for (const NodeData* node : *nodes) {
          for (const Value input : node->inputs)
            escapes[input.node->id] = escapes[input.node->id] || region_of[input.node->id] != &region;
        }
      }
    }
    program_.for_each_root([&](Value root) { escapes[root.node->id] = true; });
    return escapes;
  }

  // Sums over rows are the last outputs, as row phases require.
  void replace(Region& region, const std::vector<bool>& escapes) {
    std::vector<Value> results;
    for (NodeData* node : region.members) {
      if (escapes[node->id]) results.push_back({node});
    }
    std::ranges::stable_partition(results, [&](Value result) {
      return roles_[*result.node] != Role::reduction || !row_rule_of(*result.node)->is_summed(0);
    });
    std::vector<NodeData*>& nodes = region.members;
    nodes.insert(nodes.end(), region.inlined.begin(), region.inlined.end());
    std::ranges::sort(nodes, {}, &NodeData::id);
    joiner_.join(nodes, results);
  }

  const Program& program_;
  Rewriter rewriter_;
  NodeJoiner joiner_;
  FusionRoles roles_;
  std::vector<int> depth_;
  std::vector<int> greatest_;       // The depth to which each node could move up.
  std::vector<bool> is_displaced_;  // An inlined node that some region computes at other positions than its own.
  DisjointSets sets_;
  std::vector<int> visitor_;
  int visitor_number_ = 0;
  std::vector<Region> regions_;
};

}  // namespace

Program fuse(const Program& program) { return Fuser(program).run(); }

}  // namespace symgrad::detail
