#pragma once

#include <onnx/onnx_pb.h>

#include "model.hpp"

namespace symgrad::detail::onnx_export {

/// Fills in `graph`, but for the elements of its initializers, which it returns in their order.
/// Throws InvalidArgument, with all of them, if the outputs need ops that have no ONNX form.
std::vector<Tensor> write_graph(const Model& model, onnx::GraphProto& graph);

}  // namespace symgrad::detail::onnx_export
