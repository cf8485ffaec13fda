#include "node_index.hpp"

#include <charconv>

#include "../../autodiff/io/context.hpp"
#include "dataflow/roles.hpp"

namespace symgrad::detail {

bool is_string_constant(const proto::NodeDef& node) {
  const auto dtype = node.attr().find("dtype");
  return node.op() == "Const" && dtype != node.attr().end() && dtype->second.type() == proto::DT_STRING;
}

bool is_variable(const proto::NodeDef& node) {
  return node.op() == "VarHandleOp" || node.op() == "VariableV2" || node.op() == "Variable";
}

NodeIndex::NodeIndex(const Nodes& nodes, Location location)
    : nodes_(nodes), location_(location), inputs_(size()), texts_(size()), aliases_(size()) {
  for (int node = 0; node < size(); ++node) {
    const std::optional<VariableKey> key = variable_key(nodes[node]);
    const int first = key ? variables_.try_emplace(*key, node).first->second : node;
    if (first != node) aliases_[first].push_back(node);
    if (!by_name_.emplace(nodes[node].name(), first).second) fail(node, "an earlier node has the same name");
  }
  for (int node = 0; node < size(); ++node) {
    const bool prints = nodes[node].op() == "Assert" || nodes[node].op() == "Print";
    for (const std::string& reference : nodes[node].input()) {
      const std::optional<Edge> edge = find(reference);
      if (!edge) fail(node, "its input {} is not in the graph", quote(reference));
      const bool is_printed = prints && !inputs_[node].empty() && edge->slot != Edge::control;
      if (!is_printed) inputs_[node].push_back(*edge);
      if (is_printed && is_string_constant(nodes[edge->node])) texts_[node].push_back(edge->node);
    }
  }
  order_ = order_with(std::vector<int>(size(), -1));
}

// None for a node that is no variable, or one that nothing can share.
std::optional<NodeIndex::VariableKey> NodeIndex::variable_key(const proto::NodeDef& node) {
  constexpr std::string_view anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";  // TensorFlow's mark for "not shared".
  const bool is_resource = node.op() == "VarHandleOp";
  if (!is_variable(node)) return {};
  const auto text_or = [&](const char* attr, std::string_view otherwise) {
    const auto found = node.attr().find(attr);
    return found == node.attr().end() || found->second.s().empty() ? otherwise : std::string_view(found->second.s());
  };
  const std::string_view name = text_or("shared_name", is_resource ? anonymous : std::string_view(node.name()));
  if (is_resource && name == anonymous) return {};
  return VariableKey(is_resource, text_or("container", "localhost"), name);
}

bool NodeIndex::has_variable_of(const proto::NodeDef& node) const {
  const std::optional<VariableKey> key = variable_key(node);
  return key && variables_.contains(*key);
}

std::optional<Edge> NodeIndex::find(std::string_view reference) const {
  int slot = 0;
  if (reference.starts_with('^')) {
    reference.remove_prefix(1);
    slot = Edge::control;
  } else if (const std::size_t colon = reference.find(':'); colon != std::string_view::npos) {
    const auto [end, error] = std::from_chars(reference.begin() + colon + 1, reference.end(), slot);
    if (error != std::errc() || end != reference.end() || slot < 0) return {};
    reference = reference.substr(0, colon);
  }
  const auto found = by_name_.find(reference);
  return found == by_name_.end() ? std::nullopt : std::optional(Edge{found->second, slot});
}

Edge NodeIndex::resolve(const std::string& reference) const {
  if (const std::optional<Edge> edge = find(reference)) return *edge;
  throw NotFound(located(location_, fmt::format("the graph has no node {}", quote(reference))));
}

std::vector<int> NodeIndex::order_with(const std::vector<int>& extra) const {
  enum class State : char { unseen, open, placed };
  struct Visit {
    int node;
    std::size_t next_input = 0;
  };
  std::vector<State> states(size());
  std::vector<Visit> path;
  std::vector<int> order;
  const auto enter = [&](int node) {
    if (states[node] == State::open) {
      fail(node, "it depends on itself, in a cycle through {}", quote(nodes_[path.back().node].name()));
    }
    if (states[node] == State::placed) return;
    states[node] = State::open;
    path.push_back({node});
  };
  for (int root = 0; root < size(); ++root) {
    for (enter(root); !path.empty();) {
      const int node = path.back().node;
      const std::size_t next = path.back().next_input++;
      if (next < inputs_[node].size()) {
        // This edge closes a loop of TensorFlow 1, which is no damage.
        const int input = inputs_[node][next].node;
        if (dataflow::role_of(nodes_[input]) != dataflow::Role::next_iteration) enter(input);
      } else if (next == inputs_[node].size() && extra[node] >= 0) {
        enter(extra[node]);
      } else {
        states[node] = State::placed;
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

std::string NodeIndex::describe(int node) const {
  return located(location_, fmt::format("{} {}", printable(nodes_[node].op()), quote(nodes_[node].name())));
}

}  // namespace symgrad::detail
