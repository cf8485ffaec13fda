#include <fmt/format.h>

#include <unordered_map>

#include "../io/context.hpp"
#include "../io/messages/graph_proto.hpp"
#include "dump_dir.hpp"
#include "dump_names.hpp"

namespace symgrad::debug {

GraphDef reconstruct_non_debug_graph_def(const GraphDef& debug_graph_def) {
  using detail::quote;
  const proto::GraphDef& given = detail::proto_of(debug_graph_def);
  std::unordered_map<std::string_view, const proto::NodeDef*> by_name;
  for (const proto::NodeDef& node : given.node()) {
    if (by_name.emplace(node.name(), &node).second) continue;
    throw InvalidArgument(fmt::format("Duplicate node name {} in the graph of a dump", quote(node.name())));
  }
  const auto skip_copy_node = [&](const proto::NodeDef& reader, const std::string& input) -> const std::string& {
    if (!input.starts_with(detail::copy_node_prefix)) return input;
    const auto copy = by_name.find(input);
    if (copy != by_name.end() && copy->second->input_size() > 0) return copy->second->input(0);
    throw InvalidArgument(fmt::format("node {} reads {}, which copies nothing", quote(reader.name()), quote(input)));
  };
  proto::GraphDef plain;
  for (const proto::NodeDef& node : given.node()) {
    if (node.name().starts_with(detail::copy_node_prefix) || node.name().starts_with(detail::debug_node_prefix))
      continue;
    proto::NodeDef& kept = *plain.add_node() = node;
    kept.clear_input();
    for (const std::string& input : node.input()) {
      if (!input.starts_with('^')) kept.add_input(skip_copy_node(node, input));
    }
    for (const std::string& input : node.input()) {
      if (input.starts_with('^') && !input.substr(1).starts_with(detail::debug_node_prefix)) kept.add_input(input);
    }
  }
  return detail::make_graph_def(std::move(plain), std::string(detail::source_of(debug_graph_def)));
}

}  // namespace symgrad::debug
