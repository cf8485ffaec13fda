#pragma once

#include <memory>
#include <set>
#include <vector>

#include "../graph/node_data.hpp"

namespace symgrad::detail {

/// What passes take and return: a closed graph, and what a run wants from it.
struct Program {
  /// The value that the variable given as `argument` has after the run.
  struct Commit {
    int argument;
    Value value;
  };

  /// In the step of a loop: an argument whose memory may be changed, and the result that takes its place.
  struct Carry {
    int argument;
    int result;
    bool is_in_place = false;  // The result lies in the argument's memory.
  };

  std::shared_ptr<GraphData> graph;
  std::vector<Value> arguments = {};
  std::vector<Value> results = {};
  std::vector<Value> kept = {};  // Computed for their checks or effects, and then dropped.
  std::vector<Commit> commits = {};
  std::vector<Carry> carries = {};  // By their results, which are the first.
  /// The ids of the nodes whose output lies in the memory of their input 0, and of each Assign that finds it there.
  std::set<int> overwriters = {};

  bool overwrites(const NodeData& node) const { return overwriters.contains(node.id); }
  bool is_in_place(int result) const { return result < std::ssize(carries) && carries[result].is_in_place; }

  /// Calls `visit(value)` for all that a run wants: the results, the kept values and the committed ones.
  template <class Visit>
  void for_each_root(const Visit& visit) const {
    for (const Value result : results) visit(result);
    for (const Value value : kept) visit(value);
    for (const Commit& commit : commits) visit(commit.value);
  }
};

/// Numbers the values of a graph from 0, in the order of its nodes.
class ValueNumbers {
 public:
  explicit ValueNumbers(const GraphData& graph) {
    first_.reserve(graph.nodes.size());
    for (const NodeData& node : graph.nodes) {
      first_.push_back(count_);
      count_ += node.output_count();
    }
  }
  int operator()(Value value) const { return first_[value.node->id] + value.slot; }
  int first_of(const NodeData& node) const { return first_[node.id]; }
  int count() const { return count_; }

 private:
  std::vector<int> first_;
  int count_ = 0;
};

}  // namespace symgrad::detail
