#pragma once

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <optional>

#include "../../autodiff/tensor/dtype.hpp"

namespace symgrad::detail {

/// ONNX's number for the dtype.
inline std::int64_t onnx_dtype(DType dtype) {
  switch (dtype) {
    case DType::float32:
      return onnx::TensorProto::FLOAT;
    case DType::float64:
      return onnx::TensorProto::DOUBLE;
    case DType::int32:
      return onnx::TensorProto::INT32;
    case DType::int64:
      return onnx::TensorProto::INT64;
    case DType::uint8:
      return onnx::TensorProto::UINT8;
    case DType::boolean:
      return onnx::TensorProto::BOOL;
    case DType::float16:
      return onnx::TensorProto::FLOAT16;
    case DType::bfloat16:
      return onnx::TensorProto::BFLOAT16;
  }
  throw_unexpected_dtype();
}

/// The inverse. Empty if symgrad lacks the type.
inline std::optional<DType> dtype_from_onnx(std::int64_t type) {
  const auto found = std::ranges::find(all_dtypes, type, onnx_dtype);
  return found == all_dtypes.end() ? std::nullopt : std::optional(*found);
}

}  // namespace symgrad::detail
