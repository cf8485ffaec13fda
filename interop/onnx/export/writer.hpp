#pragma once

#include <onnx/onnx_pb.h>

#include "model.hpp"

namespace symgrad::detail::onnx_export {

/// Fills in `graph`, except for the data of its initializers, which it returns in order. Throws one InvalidArgument
/// that lists all the needed ops that ONNX cannot express.
std::vector<Tensor> write_graph(const Model& model, onnx::GraphProto& graph);

}  // namespace symgrad::detail::onnx_export
