#pragma once

#include "../../autodiff/io/messages/graph_def.hpp"
#include "../import_options.hpp"

namespace symgrad {

/// Builds the nodes of a TensorFlow graph under their own names, so `graph.output("logits")` finds them.
///
/// Throws NotFound, with all of them, if it needs ops that symgrad lacks; DataLoss for a cycle, a dangling input or a
/// missing attr; and InvalidArgument if shapes or dtypes do not fit. `into` is then as it was.
Graph import_graph_def(const GraphDef& graph_def, const ImportOptions& options = {}, Location = Location::here());

}  // namespace symgrad
