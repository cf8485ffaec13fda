#pragma once

#include "../../importing.hpp"
#include "functions.hpp"
#include "node_order.hpp"

namespace symgrad::detail::onnx_import {

/// All that symgrad lacks for this part of a model's graph: ops, opsets, attributes and types, in its nodes and in the
/// graphs and functions that they use. Values that `options` replace do not count.
Unsupported find_unsupported(const onnx::GraphProto& graph, const NeededPart& part, const LocalFunctions& functions,
                             const ImportOptions& options);

}  // namespace symgrad::detail::onnx_import
