#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "../context.hpp"
#include "../file.hpp"
#include "../file_kinds.hpp"
#include "binary_proto.hpp"
#include "graph_proto.hpp"
#include "text_proto.hpp"

namespace symgrad {
namespace detail {

struct GraphDefData {
  proto::GraphDef graph;
  std::string source;

  static const GraphDefData& of(const GraphDef& handle) {
    static const GraphDefData empty;
    return handle.data_ ? *handle.data_ : empty;
  }

  GraphDef to_handle() && {
    GraphDef handle;
    handle.data_ = std::make_shared<GraphDefData>(std::move(*this));
    return handle;
  }
};

namespace {

// A binary GraphDef always has a control character other than white space among its tags and lengths. Text has none.
bool is_text(std::string_view bytes) {
  return std::ranges::none_of(bytes, [](unsigned char byte) { return byte < ' ' && std::isspace(byte) == 0; });
}

bool has_text_extension(const std::filesystem::path& path) {
  const std::string extension = lowercase_extension(path);
  return extension == ".pbtxt" || extension == ".textproto" || extension == ".txtpb" || extension == ".txt";
}

// protobuf skips unknown fields, so many files of other kinds parse without complaint.
void require_graph(const proto::GraphDef& graph) {
  if (graph.node().empty() && !graph.has_versions()) {
    throw DataLoss("this is not a GraphDef: it has no nodes. A SavedModel must be frozen to a GraphDef first");
  }
  for (int i = 0; i < graph.node_size(); ++i) {
    const proto::NodeDef& node = graph.node(i);
    if (node.name().empty()) throw DataLoss(fmt::format("node number {} has no name", i + 1));
    if (node.op().empty()) throw DataLoss(fmt::format("node {} has no op", quote(node.name())));
  }
}

}  // namespace

const proto::GraphDef& proto_of(const GraphDef& graph) { return GraphDefData::of(graph).graph; }

std::string_view source_of(const GraphDef& graph) { return GraphDefData::of(graph).source; }

GraphDef make_graph_def(proto::GraphDef graph, std::string source) {
  return GraphDefData{std::move(graph), std::move(source)}.to_handle();
}

GraphDef parse_graph_def(std::string_view bytes, const std::string& source) {
  if (bytes.empty()) throw DataLoss(source + ": the file is empty");
  proto::GraphDef graph;
  if (is_text(bytes)) {
    parse_text_proto(bytes, source, graph);
  } else if (!parse_binary_proto(bytes, graph)) {
    throw DataLoss(source + ": the file is truncated or is not a GraphDef, in binary or as UTF-8 text");
  }
  with_context(source, [&] { require_graph(graph); });
  return make_graph_def(std::move(graph), source);
}

}  // namespace detail

std::vector<GraphDef::NodeDef> GraphDef::nodes() const {
  std::vector<NodeDef> nodes;
  for (const proto::NodeDef& node : detail::proto_of(*this).node()) {
    nodes.push_back({node.name(), node.op(), {node.input().begin(), node.input().end()}});
  }
  return nodes;
}

GraphDef read_graph_def(const std::filesystem::path& path) {
  return detail::parse_graph_def(detail::read_file_as("a GraphDef", path, detail::max_proto_bytes), path.string());
}

void write_graph_def(const std::filesystem::path& path, const GraphDef& graph) {
  // A file of zero bytes could not be told from a truncated one.
  proto::GraphDef blank;
  blank.mutable_versions();
  const proto::GraphDef& given = detail::proto_of(graph);
  const proto::GraphDef& message = given.ByteSizeLong() == 0 ? blank : given;
  const auto serialize = detail::has_text_extension(path) ? detail::to_text_proto : detail::to_binary_proto;
  detail::write_file(path, detail::with_context(path.string(), [&] { return serialize(message); }));
}

}  // namespace symgrad
