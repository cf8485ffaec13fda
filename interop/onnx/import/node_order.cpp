#include "node_order.hpp"

#include <fmt/format.h>

#include <unordered_map>

#include "../../../autodiff/io/context.hpp"

namespace symgrad::detail::onnx_import {
namespace {

std::unordered_map<std::string_view, int> find_producers(const OnnxNodes& nodes) {
  std::unordered_map<std::string_view, int> producers;
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].output()) {
      if (name.empty() || producers.emplace(name, i).second) continue;
      throw DataLoss(fmt::format("{}: the value {} is made twice", describe_node(nodes[i]), quote(name)));
    }
  }
  return producers;
}

}  // namespace

const std::string& name_of(const onnx::NodeProto& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

std::string describe_node(const onnx::NodeProto& node) {
  return fmt::format("node {} ({})", quote(name_of(node)), printable(node.op_type()));
}

NameSet initializer_names(const onnx::GraphProto& graph) {
  NameSet names;
  for (const onnx::TensorProto& initializer : graph.initializer()) names.insert(initializer.name());
  return names;
}

NameSet names_defined_in(const onnx::GraphProto& graph) {
  NameSet names = initializer_names(graph);
  for (const onnx::ValueInfoProto& input : graph.input()) names.insert(input.name());
  for (const onnx::NodeProto& node : graph.node()) names.insert(node.output().begin(), node.output().end());
  return names;
}

// The parser's recursion limit bounds this recursion.
std::vector<std::string_view> names_read_by(const onnx::NodeProto& node) {
  std::vector<std::string_view> names(node.input().begin(), node.input().end());
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    NameSet seen = names_defined_in(attribute.g());
    const auto read = [&](std::string_view name) {
      if (seen.insert(name).second) names.push_back(name);
    };
    for (const onnx::NodeProto& inner : attribute.g().node()) std::ranges::for_each(names_read_by(inner), read);
    for (const onnx::ValueInfoProto& output : attribute.g().output()) read(output.name());
  }
  return names;
}

NeededPart find_needed(const OnnxNodes& nodes, const std::vector<std::string_view>& wanted,
                       const std::function<bool(std::string_view)>& is_given) {
  enum class State { unneeded, needed, open, placed };
  const std::unordered_map<std::string_view, int> producers = find_producers(nodes);
  std::vector<State> states(nodes.size());
  std::vector<std::vector<int>> sources(nodes.size());
  NeededPart part;
  std::vector<int> pending;
  const auto need = [&](std::string_view name) {
    part.names.insert(name);
    const auto found = producers.find(name);
    if (found == producers.end() || is_given(name)) return -1;
    if (std::exchange(states[found->second], State::needed) == State::unneeded) pending.push_back(found->second);
    return found->second;
  };
  std::ranges::for_each(wanted, need);
  while (!pending.empty()) {
    const int node = pending.back();
    pending.pop_back();
    for (const std::string_view name : names_read_by(nodes[node])) {
      if (const int source = need(name); source >= 0) sources[node].push_back(source);
    }
  }
  for (int first = 0; first < nodes.size(); ++first) {
    if (states[first] == State::needed) pending.push_back(first);
    while (!pending.empty()) {
      const int node = pending.back();
      states[node] = State::open;
      if (sources[node].empty()) {
        states[node] = State::placed;
        part.nodes.push_back(&nodes[node]);
        pending.pop_back();
        continue;
      }
      const int source = sources[node].back();
      sources[node].pop_back();
      if (states[source] == State::open)
        throw DataLoss(fmt::format("{}: it is in a cycle", describe_node(nodes[source])));
      if (states[source] == State::needed) pending.push_back(source);
    }
  }
  return part;
}

}  // namespace symgrad::detail::onnx_import
