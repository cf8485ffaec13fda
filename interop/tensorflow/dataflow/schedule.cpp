#include "schedule.hpp"

#include <algorithm>
#include <deque>
#include <numeric>
#include <utility>

namespace symgrad::detail::dataflow {
namespace {

// For each node, the union-find leader of its group, or -1. Many conds have the same predicate, such as a training
// flag, so Merges are grouped only if their branches share work.
std::vector<int> find_groups(const FlowGraph& flow) {
  const NodeIndex& index = flow.index();
  std::vector<int> leaders(index.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](int node) {
    while (leaders[node] != node) node = leaders[node] = leaders[leaders[node]];
    return node;
  };
  const auto chooses = [&](int node) { return flow[node].role == Role::merge && flow[node].subject; };
  std::map<std::pair<int, Edge>, int> owners;  // By node and predicate, the first Merge that needs it.
  for (int merge = 0; merge < index.size(); ++merge) {
    const std::optional<Edge> subject = flow[merge].subject;
    if (!subject || !chooses(merge)) continue;
    for (std::vector<Edge> pending = index.inputs(merge); !pending.empty();) {
      const Edge edge = flow.origin_of(pending.back());
      pending.pop_back();
      const bool is_inside = std::ranges::count(flow[edge.node].guard, *subject, &Condition::subject) > 0;
      if (!is_inside || flow.is_replaced(edge) || index[edge.node].op() == "Const") continue;
      const auto [owner, is_new] = owners.try_emplace({edge.node, *subject}, merge);
      if (is_new) std::ranges::copy(index.inputs(edge.node), std::back_inserter(pending));
      if (flow[owner->second].guard == flow[merge].guard) leaders[leader_of(merge)] = leader_of(owner->second);
    }
  }
  std::vector<int> groups(index.size(), -1);
  for (int node = 0; node < index.size(); ++node) {
    if (chooses(node)) groups[node] = leader_of(node);
    if (flow[node].role == Role::exit || flow[node].role == Role::next_iteration) groups[node] = flow[node].loop;
  }
  return groups;
}

}  // namespace

// A topological sort that holds back the members of a group until all are ready. It can stall if a graph optimizer made
// two consecutive conds share a node. The ready Merges then go first, and the shared node is built in both.
std::vector<int> schedule(const FlowGraph& flow) {
  const NodeIndex& index = flow.index();
  const std::vector<int> groups = find_groups(flow);
  std::vector<std::vector<int>> readers(index.size());
  std::vector<std::vector<int>> held(index.size());
  std::vector<int> missing_inputs(index.size());
  std::vector<int> missing_members(index.size());
  std::vector<int> ready;
  for (int node = 0; node < index.size(); ++node) {
    for (const Edge input : index.inputs(node)) {
      if (role_of(index[input.node]) == Role::next_iteration) continue;
      readers[input.node].push_back(node);
      ++missing_inputs[node];
    }
    if (missing_inputs[node] == 0) ready.push_back(node);
    if (groups[node] >= 0) ++missing_members[groups[node]];
  }
  std::vector<int> steps(index.size());
  int step = 0;
  const auto release = [&](const std::vector<int>& nodes) {
    ++step;
    for (const int node : nodes) {
      steps[node] = step;
      for (const int reader : readers[node]) {
        if (--missing_inputs[reader] == 0) ready.push_back(reader);
      }
    }
  };
  for (std::deque<int> divisible; !ready.empty() || !divisible.empty();) {
    if (ready.empty()) {
      release(std::exchange(held[divisible.front()], {}));
      divisible.pop_front();
      continue;
    }
    const int node = ready.back();
    const int group = groups[node];
    ready.pop_back();
    if (group < 0) {
      release({node});
      continue;
    }
    held[group].push_back(node);
    if (--missing_members[group] == 0) release(std::exchange(held[group], {}));
    if (flow[node].role == Role::merge) divisible.push_back(group);
  }
  return steps;
}

}  // namespace symgrad::detail::dataflow
