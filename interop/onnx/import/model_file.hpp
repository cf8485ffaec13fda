// An ONNX file, and the tensors in it or beside it.
#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <optional>

#include "../../../autodiff/tensor/tensor.hpp"
#include "../arena_message.hpp"
#include "../dtypes.hpp"

namespace symgrad::detail {
class ConstantBudget;
}

namespace symgrad::detail::onnx_import {

/// Parses a model file. Error messages begin with the path.
ArenaMessage<onnx::ModelProto> read_model(const std::filesystem::path& path);

/// "int8", or the number of a type that has no name here.
std::string onnx_type_name(std::int64_t type);

/// Empty if the rank is unknown.
std::optional<Shape> stated_shape(const onnx::TypeProto::Tensor& type);

/// Reads the elements, from a file in the folder of `model_path` if they are external.
Tensor read_tensor(const onnx::TensorProto& tensor, const std::filesystem::path& model_path, ConstantBudget& budget);

/// These read fields that the oldest supported ONNX package lacks, and so parses as unknown fields.
std::string overload_of(const onnx::NodeProto& node);
std::string overload_of(const onnx::FunctionProto& function);
std::vector<onnx::AttributeProto> default_attributes_of(const onnx::FunctionProto& function);

}  // namespace symgrad::detail::onnx_import
