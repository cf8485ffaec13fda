#pragma once

#include "../../importing.hpp"
#include "functions.hpp"
#include "node_order.hpp"

namespace symgrad::detail::onnx_import {

/// Lists the unsupported ops, opsets, attributes and types in this part of a graph, and in the subgraphs and functions
/// that it uses. Values that `options` replace are skipped.
Unsupported find_unsupported(const onnx::GraphProto& graph, const NeededPart& part, const LocalFunctions& functions,
                             const ImportOptions& options);

}  // namespace symgrad::detail::onnx_import
