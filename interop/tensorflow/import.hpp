#pragma once

#include "../../autodiff/io/messages/graph_def.hpp"
#include "../import_options.hpp"

namespace symgrad {

/// Builds the nodes of a TensorFlow graph under their own names, so `graph.output("logits")` finds them.
///
/// Throws one NotFound that lists all unsupported ops; DataLoss for a cycle, a dangling input or a missing attr; and
/// InvalidArgument if shapes or dtypes do not fit. `ImportOptions::into` is then unchanged.
Graph import_graph_def(const GraphDef& graph_def, const ImportOptions& options = {}, Location = Location::here());

}  // namespace symgrad
