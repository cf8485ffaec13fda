#include "overwrite.hpp"

#include <map>
#include <queue>
#include <set>
#include <unordered_set>

#include "../graph/add_node.hpp"
#include "../graph/core_ops.hpp"
#include "../graph/forms.hpp"
#include "copy_ops.hpp"
#include "rewriter.hpp"

namespace symgrad::detail {
namespace {

/// For each value whose memory a node wants: the last such node.
std::unordered_map<Value, NodeData*, ValueHash> find_claims(const Program& program,
                                                            const std::vector<NodeData*>& nodes) {
  std::unordered_map<Value, NodeData*, ValueHash> claims;
  std::unordered_set<Value, ValueHash> written;
  for (const Program::Commit& commit : program.commits) written.insert(program.arguments[commit.argument]);
  for (NodeData* node : nodes) {
    if (!may_overwrite(*node)) continue;
    const Value owner = before_reshapes(node->inputs[0]);
    const auto is_owner = [&](const Program::Carry& carry) { return program.arguments[carry.argument] == owner; };
    const bool is_computed =
        !owner.node->inputs.empty() && !owner.node->op->engine->view && owner.node->written_variables() == 0;
    // The memory of a variable is only for the writes to it, which can be undone.
    const bool may_be_variable = written.contains(owner) || owner.node->op->engine->logs_changes;
    const bool may_claim = may_be_variable ? node->op->engine->logs_changes
                                           : is_computed || std::ranges::any_of(program.carries, is_owner);
    if (may_claim) claims[owner] = node;
  }
  return claims;
}

// True for a view, and for an indexed read, which a copy of its whole input would make far costlier.
bool reads_in_place(const NodeData& node) {
  const Engine& engine = *node.op->engine;
  return engine.view || (engine.lower && !node.has_body() && is_much_smaller(node.outputs[0], node.inputs[0].type()));
}

// True for a view that may have fewer elements than the value whose memory it reads.
bool is_part_of_owner(Value value) {
  while (value.node->op->engine->view && !value.node->op->engine->is_part) value = value.node->inputs[0];
  return value.node->op->engine->is_part;
}

// A part of a claimed value is copied out, so that its readers need not come before the change.
Program copy_parts(const Program& program) {
  Rewriter rewriter(program);
  const auto claims = find_claims(program, rewriter.nodes());
  std::unordered_map<Value, Value, ValueHash> copies;
  const auto own = [&](Value value) {
    if (!is_part_of_owner(value) || !claims.contains(before_views(value))) return rewriter[value];
    rewriter.target().origin = value.node->origin;
    const auto [copy, is_new] = copies.try_emplace(value);
    return is_new ? copy->second = add_node(rewriter.target(), {&copy_op(), {rewriter[value]}})[0] : copy->second;
  };
  for (NodeData* node : rewriter.nodes()) {
    std::vector<Value> inputs = rewriter.inputs_of(*node);
    for (int i = 0; i < node->input_count() && node->op != &copy_op(); ++i) {
      if (node->reads_data(i) && !(i == 0 && reads_in_place(*node))) inputs[i] = own(node->inputs[i]);
    }
    rewriter.replace(*node, clone_node(rewriter.target(), *node, std::move(inputs)));
  }
  for (const Value result : program.results) rewriter.replace(result, own(result));
  return rewriter.finish();
}

class Overwriter {
 public:
  explicit Overwriter(const Program& program)
      : program_(program), rewriter_(program), followers_(program.graph->nodes.size()), waits_(followers_.size()) {}

  Program run() {
    find_readers();
    sort_and_copy();
    Program result = rewriter_.finish();
    for (const auto& [id, readers] : readers_) {
      NodeData& node = *rewriter_[{&program_.graph->nodes[id]}].node;
      for (NodeData* reader : readers) node.controls.push_back(rewriter_[{reader}].node);
      result.overwriters.insert(node.id);
    }
    settle_results(result);
    settle_assignments(result);
    return result;
  }

 private:
  void find_readers() {
    auto claims = find_claims(program_, rewriter_.nodes());
    program_.for_each_root([&](Value root) { claims.erase(before_views(root)); });
    for (const auto& [owner, node] : claims) readers_[node->id];
    for (NodeData* node : rewriter_.nodes()) {
      for (int i = 0; i < node->input_count(); ++i) {
        const auto claim = claims.find(before_views(node->inputs[i]));
        if (claim == claims.end() || !node->reads_data(i) ||
            (i == 0 && (node->op->engine->view || node->op == &assign_op() || claim->second == node)))
          continue;
        // A write to a variable runs after everything else.
        if (claim->second == node || node->written_variables() > 0) readers_.erase(claim->second->id);
        if (const auto entry = readers_.find(claim->second->id); entry != readers_.end()) entry->second.push_back(node);
      }
    }
  }

  // Copies the nodes in an order in which readers come before the change. Where a reader needs the changed value too,
  // the node that would change it gives up its claim.
  void sort_and_copy() {
    std::priority_queue<int, std::vector<int>, std::greater<>> ready;
    std::set<int> held_back;  // Nodes that wait only for the readers of the memory that they claim.
    for (const NodeData* node : rewriter_.nodes()) {
      for (const Value input : node->inputs) {
        if (input.node->op == &placeholder_op()) continue;
        followers_[input.node->id].push_back(node->id);
        ++waits_[node->id];
      }
      if (waits_[node->id] == 0) ready.push(node->id);
    }
    std::vector<bool> is_done(waits_.size());
    const auto is_free = [&](int id) {
      const auto entry = readers_.find(id);
      return entry == readers_.end() ||
             std::ranges::all_of(entry->second, [&](const NodeData* each) { return is_done[each->id]; });
    };
    while (!ready.empty() || !held_back.empty()) {
      if (ready.empty()) {
        const auto freed = std::ranges::find_if(held_back, is_free);
        if (freed == held_back.end()) readers_.erase(*held_back.begin());
        ready.push(held_back.extract(freed == held_back.end() ? held_back.begin() : freed).value());
      }
      const int id = ready.top();
      ready.pop();
      if (!is_free(id)) {
        held_back.insert(id);
        continue;
      }
      rewriter_.keep(program_.graph->nodes[id]);
      is_done[id] = true;
      for (const int follower : followers_[id]) {
        if (--waits_[follower] == 0) ready.push(follower);
      }
    }
  }

  // A carry whose next value is computed in place needs no second buffer. Any other result needs its own memory.
  static void settle_results(Program& program) {
    std::set<int> in_place;
    for (Program::Carry& carry : program.carries) {
      Value next = program.results[carry.result];
      if (next.node->op == &copy_op()) next = next.node->inputs[0];
      Value link = before_reshapes(next);
      const bool is_unshared =
          std::ranges::count(program.results, link, before_views) <= (next == program.results[carry.result] ? 1 : 0);
      const bool is_changed = program.overwrites(*link.node);
      while (program.overwrites(*link.node)) link = before_reshapes(link.node->inputs[0]);
      carry.is_in_place = is_changed && is_unshared && link == program.arguments[carry.argument];
      if (carry.is_in_place) program.results[carry.result] = next;
      if (carry.is_in_place) in_place.insert(carry.result);
    }
    for (int i = 0; i < std::ssize(program.results); ++i) {
      if (!in_place.contains(i)) program.overwriters.erase(before_reshapes(program.results[i]).node->id);
    }
  }

  // A new value that was made in its variable's memory need not be copied there.
  static void settle_assignments(Program& program) {
    for (const NodeData& node : program.graph->nodes) {
      if (node.op != &assign_op() || node.inputs[1] == node.inputs[0]) continue;
      Value link = node.inputs[1];
      while (program.overwrites(*link.node)) link = link.node->inputs[0];
      if (link == node.inputs[0]) program.overwriters.insert(node.id);
    }
  }

  const Program& program_;
  Rewriter rewriter_;
  std::map<int, std::vector<NodeData*>> readers_;  // For each node with a claim, the other readers of that memory.
  std::vector<std::vector<int>> followers_;
  std::vector<int> waits_;
};

}  // namespace

bool may_overwrite(const NodeData& node) {
  return node.op->engine->updates_first_input && !has_at_most(node.outputs[0], costs::most_small_elements);
}

Program overwrite(const Program& program) {
  const Program copied = copy_parts(program);
  return Overwriter(copied).run();
}

}  // namespace symgrad::detail
