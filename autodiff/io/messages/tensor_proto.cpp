#include "tensor_proto.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "../../tensor/memory.hpp"
#include "../encoding.hpp"
#include "binary_proto.hpp"

namespace symgrad::detail {
namespace {

constexpr int reference_offset = proto::DT_FLOAT_REF - proto::DT_FLOAT;

template <Element T>
const auto& listed_values(const proto::TensorProto& tensor) {
  if constexpr (std::same_as<T, float>) {
    return tensor.float_val();
  } else if constexpr (std::same_as<T, double>) {
    return tensor.double_val();
  } else if constexpr (std::same_as<T, std::int64_t>) {
    return tensor.int64_val();
  } else if constexpr (std::same_as<T, bool>) {
    return tensor.bool_val();
  } else if constexpr (is_short_float(dtype_of<T>)) {
    return tensor.half_val();
  } else {
    static_assert(std::same_as<T, std::int32_t> || std::same_as<T, std::uint8_t>);
    return tensor.int_val();
  }
}

template <Element T>
Tensor from_listed_values(const proto::TensorProto& tensor, const Shape& shape) {
  const auto& values = listed_values<T>(tensor);
  if (values.empty()) return TensorAccess::adopt(dtype_of<T>, shape, allocate_zeros(byte_size(dtype_of<T>, shape)));
  Tensor result = allocate_tensor(dtype_of<T>, shape);
  T* elements = elements_of<T>(result);
  const std::int64_t listed = std::min<std::int64_t>(values.size(), result.size());
  std::transform(values.begin(), values.begin() + listed, elements, [](auto value) { return from_listed<T>(value); });
  std::fill(elements + listed, elements + result.size(), from_listed<T>(values[values.size() - 1]));
  return result;
}

}  // namespace

proto::DataType to_proto(DType dtype) {
  switch (dtype) {
    case DType::float32:
      return proto::DT_FLOAT;
    case DType::float64:
      return proto::DT_DOUBLE;
    case DType::int32:
      return proto::DT_INT32;
    case DType::int64:
      return proto::DT_INT64;
    case DType::uint8:
      return proto::DT_UINT8;
    case DType::boolean:
      return proto::DT_BOOL;
    case DType::float16:
      return proto::DT_HALF;
    case DType::bfloat16:
      return proto::DT_BFLOAT16;
  }
  throw_unexpected_dtype();
}

proto::TensorShapeProto to_proto(const Shape& shape) {
  proto::TensorShapeProto result;
  for (const std::int64_t extent : shape) result.add_dim()->set_size(extent);
  return result;
}

proto::TensorProto to_proto(const Tensor& tensor) {
  require_proto_size(byte_size(tensor));
  proto::TensorProto result;
  result.set_dtype(to_proto(tensor.dtype()));
  *result.mutable_tensor_shape() = to_proto(tensor.shape());
  const auto* bytes = reinterpret_cast<const char*>(bytes_of(tensor));
  result.mutable_tensor_content()->assign(bytes, bytes + byte_size(tensor));
  return result;
}

std::optional<DType> dtype_from_proto(proto::DataType type) {
  for (const DType dtype : all_dtypes) {
    if (type == to_proto(dtype) || type == to_proto(dtype) + reference_offset) return dtype;
  }
  return {};
}

std::string type_name(proto::DataType type) {
  return proto::DataType_IsValid(type) ? proto::DataType_Name(type) : fmt::format("number {}", static_cast<int>(type));
}

std::optional<Shape> shape_from_proto(const proto::TensorShapeProto& shape) {
  if (shape.unknown_rank()) return {};
  std::vector<std::int64_t> extents;
  for (const auto& dim : shape.dim()) extents.push_back(dim.size());
  return Shape(extents);
}

void ConstantBudget::spend(DType dtype, const Shape& shape) {
  const std::int64_t bytes = byte_size(dtype, shape);
  if (bytes > limit_ - spent_) {
    throw ResourceExhausted(fmt::format("with {}, the file's constants take {} bytes, but the limit is {}",
                                        describe(dtype, shape), spent_ + bytes, limit_));
  }
  spent_ += bytes;
}

Tensor tensor_from_content(std::string_view content, DType dtype, const Shape& shape) {
  Tensor result = allocate_tensor(dtype, shape);
  std::ranges::copy(content, reinterpret_cast<char*>(bytes_of(result)));
  decode_in_place(encoding_of(dtype), result.size(), bytes_of(result), dtype);
  return result;
}

Tensor tensor_from_proto(const proto::TensorProto& tensor, ConstantBudget& budget) {
  const std::optional<DType> dtype = dtype_from_proto(tensor.dtype());
  if (!dtype) throw InvalidArgument(fmt::format("the type {} is not supported", type_name(tensor.dtype())));
  const std::optional<Shape> shape = shape_from_proto(tensor.tensor_shape());
  if (!shape || !shape->is_known()) throw DataLoss("a stored tensor's shape is not fully known");

  const std::string_view content = tensor.tensor_content();
  if (!content.empty() && std::ssize(content) != byte_size(*dtype, *shape)) {
    throw DataLoss(fmt::format("{} takes {} bytes, but {} are stored", describe(*dtype, *shape),
                               byte_size(*dtype, *shape), content.size()));
  }
  budget.spend(*dtype, *shape);
  if (!content.empty()) return tensor_from_content(content, *dtype, *shape);
  return with_element(*dtype, [&]<class T>(T) { return from_listed_values<T>(tensor, *shape); });
}

}  // namespace symgrad::detail
