// Dtypes, shapes and tensors to and from their protos. Errors name no file or node: callers add that by with_context.
#pragma once

#include <symgrad/tensor.pb.h>

#include <cstdint>
#include <optional>
#include <string>

#include "../../tensor/tensor.hpp"

namespace symgrad::detail {

proto::DataType to_proto(DType dtype);
proto::TensorShapeProto to_proto(const Shape& shape);
/// The elements go into `tensor_content`.
proto::TensorProto to_proto(const Tensor& tensor);

/// A reference type gives the type that it refers to. Empty if symgrad lacks the type.
std::optional<DType> dtype_from_proto(proto::DataType type);

/// "DT_INT8", or the number of a type that has no name here.
std::string type_name(proto::DataType type);

/// Empty if the rank is unknown. Throws for a rank over the limit or an extent below -1.
std::optional<Shape> shape_from_proto(const proto::TensorShapeProto& shape);

/// The bytes that the constants of one file may still take. A few bytes of a file can describe a huge tensor.
class ConstantBudget {
 public:
  static constexpr std::int64_t default_limit = std::int64_t{4} << 30;
  explicit ConstantBudget(std::int64_t limit = default_limit) : limit_(limit) {}
  /// Throws ResourceExhausted if the limit would be passed.
  void spend(DType dtype, const Shape& shape);

 private:
  std::int64_t limit_;
  std::int64_t spent_ = 0;
};

/// Decodes a `tensor_content`, whose size must match `dtype` and `shape`.
Tensor tensor_from_content(std::string_view content, DType dtype, const Shape& shape);

/// Decodes as TensorFlow's runtime does: the last listed value repeats, surplus ones are dropped, and none means zeros.
/// Throws InvalidArgument for a type that symgrad lacks, and DataLoss if the proto contradicts itself.
Tensor tensor_from_proto(const proto::TensorProto& tensor, ConstantBudget& budget);

/// Converts an element of a repeated field such as `half_val`, where a 16-bit float is stored as its bits.
template <Element T>
T from_listed(auto value) {
  if constexpr (is_short_float(dtype_of<T>)) return T::from_bits(static_cast<std::uint16_t>(value));
  return static_cast<T>(value);
}

}  // namespace symgrad::detail
