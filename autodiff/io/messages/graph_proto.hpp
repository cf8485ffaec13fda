// Internal access to the protobuf message inside a GraphDef.
#pragma once

#include <symgrad/graph.pb.h>

#include <string_view>

#include "graph_def.hpp"

namespace symgrad::detail {

/// The result lives as long as any copy of `graph`.
const proto::GraphDef& proto_of(const GraphDef& graph);

/// The file that `graph` was read from, for messages. Empty if it was made in memory.
std::string_view source_of(const GraphDef& graph);

GraphDef make_graph_def(proto::GraphDef graph, std::string source = {});

/// As `read_graph_def`, for bytes that are in memory. Errors begin with `source`.
GraphDef parse_graph_def(std::string_view bytes, const std::string& source);

}  // namespace symgrad::detail
