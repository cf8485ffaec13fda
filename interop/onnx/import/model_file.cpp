#include "model_file.hpp"

#include <fmt/format.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <charconv>

#include "../../../autodiff/io/context.hpp"
#include "../../../autodiff/io/encoding.hpp"
#include "../../../autodiff/io/file.hpp"
#include "../../../autodiff/io/file_kinds.hpp"
#include "../../../autodiff/io/messages/binary_proto.hpp"
#include "../../../autodiff/io/messages/tensor_proto.hpp"

namespace symgrad::detail::onnx_import {
namespace {

namespace fs = std::filesystem;

// Protobuf's recursion limit; each subgraph takes three levels. It is well above the importer's own limit, whose error
// can name a node.
constexpr int most_message_levels = 1000;

std::vector<std::string> strings_of_field(const google::protobuf::Message& message, int number) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<std::string> strings;
  if (const auto* field = message.GetDescriptor()->FindFieldByNumber(number)) {
    if (!field->is_repeated()) return {reflection.GetString(message, field)};
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      strings.push_back(reflection.GetRepeatedMessage(message, field, i).SerializeAsString());
    }
  }
  const google::protobuf::UnknownFieldSet& unknown = reflection.GetUnknownFields(message);
  for (int i = 0; i < unknown.field_count(); ++i) {
    const google::protobuf::UnknownField& field = unknown.field(i);
    if (field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
      strings.emplace_back(field.length_delimited());
  }
  return strings;
}

std::string string_of_field(const google::protobuf::Message& message, int number) {
  const std::vector<std::string> strings = strings_of_field(message, number);
  return strings.empty() ? std::string() : strings.back();
}

bool is_within(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

// External data must be in the model's folder or, as in a download cache, be a link into the folder that the model
// links into.
fs::path external_path(const std::string& location, const fs::path& model_path) {
  const fs::path relative = fs::path(location).lexically_normal();
  const fs::path path = model_path.parent_path() / relative;
  const auto resolved = [](const fs::path& link) {
    std::error_code failure;
    const fs::path target = fs::weakly_canonical(fs::absolute(link, failure), failure);
    if (failure) throw_file_error(link, "read", failure.value());
    return target;
  };
  const bool is_plain = location.find('\0') == std::string::npos && relative.is_relative() && !relative.empty();
  if (is_plain && *relative.begin() != "..") {
    const fs::path target = resolved(path);
    if (is_within(target, resolved(model_path.parent_path() / "."))) return path;
    if (fs::is_symlink(model_path) && target.parent_path() == resolved(model_path).parent_path()) return path;
  }
  throw DataLoss(fmt::format("its external data, {}, is outside the model's folder", quote(location)));
}

std::int64_t count_in(const onnx::StringStringEntryProto& entry) {
  const std::string& text = entry.value();
  std::int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < 0)
    throw DataLoss(fmt::format("the {} of its external data is {}", entry.key(), quote(text)));
  return count;
}

void require_count(std::int64_t stored, std::int64_t needed, std::string_view unit, DType dtype, const Shape& shape) {
  if (stored == needed) return;
  throw DataLoss(fmt::format("{} needs {} {}, but has {}", describe(dtype, shape), needed, unit, stored));
}

Tensor read_external(const onnx::TensorProto& tensor, DType dtype, const Shape& shape, const fs::path& model_path) {
  const std::int64_t bytes = byte_size(dtype, shape);
  std::optional<std::string> location;
  std::int64_t offset = 0;
  for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = count_in(entry);
    if (entry.key() == "length") require_count(count_in(entry), bytes, "bytes", dtype, shape);
  }
  if (!location) throw DataLoss("its external data has no location");
  const InputFile file(external_path(*location, model_path));
  if (offset > file.size() || bytes > file.size() - offset) {
    refuse_known_kind(file, "a model's external data");
    file.throw_damaged(
        fmt::format("{} bytes are needed at offset {}, but the file has {}", bytes, offset, file.size()));
  }
  const Tensor result = allocate_tensor(dtype, shape);
  file.read(offset, bytes, bytes_of(result));
  decode_in_place(encoding_of(dtype), result.size(), bytes_of(result), dtype);
  return result;
}

template <class T>
const auto& listed_elements(const onnx::TensorProto& tensor) {
  if constexpr (std::same_as<T, float>) {
    return tensor.float_data();
  } else if constexpr (std::same_as<T, double>) {
    return tensor.double_data();
  } else if constexpr (std::same_as<T, std::int64_t>) {
    return tensor.int64_data();
  } else {
    return tensor.int32_data();
  }
}

}  // namespace

ArenaMessage<onnx::ModelProto> read_model(const fs::path& path) {
  const std::string bytes = read_file_as("an ONNX model", path, max_proto_bytes);
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(most_message_levels);
  ArenaMessage<onnx::ModelProto> model;
  const bool is_whole = model->ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
  // The opsets are stored after the graph, so a file that is cut there still parses.
  if (!is_whole || !model->has_graph() || (model->opset_import().empty() && model->ir_version() >= 3)) {
    throw DataLoss(
        fmt::format("{}: this is not an ONNX model, or it is truncated, damaged or nested too deeply", path.string()));
  }
  return model;
}

std::string onnx_type_name(std::int64_t type) {
  if (const std::optional<DType> dtype = dtype_from_onnx(type)) return std::string(to_string(*dtype));
  const bool is_named = type >= 0 && type <= INT32_MAX && onnx::TensorProto::DataType_IsValid(static_cast<int>(type));
  if (!is_named) return fmt::format("number {}", type);
  std::string name(onnx::TensorProto::DataType_Name(static_cast<onnx::TensorProto::DataType>(type)));
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  return name;
}

std::optional<Shape> stated_shape(const onnx::TypeProto::Tensor& type) {
  if (!type.has_shape()) return {};
  std::vector<std::int64_t> extents;
  for (const onnx::TensorShapeProto::Dimension& extent : type.shape().dim()) {
    extents.push_back(extent.has_dim_value() && extent.dim_value() >= 0 ? extent.dim_value() : any);
  }
  return Shape(extents);
}

Tensor read_tensor(const onnx::TensorProto& tensor, const fs::path& model_path, ConstantBudget& budget) {
  const std::optional<DType> dtype = dtype_from_onnx(tensor.data_type());
  if (!dtype) throw NotFound(fmt::format("symgrad does not support the type {}", onnx_type_name(tensor.data_type())));
  if (tensor.has_segment()) throw InvalidArgument("symgrad does not support a tensor in segments");
  const std::vector<std::int64_t> extents(tensor.dims().begin(), tensor.dims().end());
  if (!extents.empty() && std::ranges::min(extents) < 0) throw DataLoss("it has a negative extent");
  const Shape shape(extents);
  budget.spend(*dtype, shape);
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) return read_external(tensor, *dtype, shape, model_path);
  if (!tensor.raw_data().empty()) {
    require_count(std::ssize(tensor.raw_data()), byte_size(*dtype, shape), "bytes", *dtype, shape);
    return tensor_from_content(tensor.raw_data(), *dtype, shape);
  }
  return with_element(*dtype, [&]<class T>(T) {
    require_count(listed_elements<T>(tensor).size(), shape.elements(), "elements", *dtype, shape);
    const Tensor result = allocate_tensor(*dtype, shape);
    std::ranges::transform(listed_elements<T>(tensor), elements_of<T>(result),
                           [](auto element) { return from_listed<T>(element); });
    return result;
  });
}

std::string overload_of(const onnx::NodeProto& node) { return string_of_field(node, 8); }

std::string overload_of(const onnx::FunctionProto& function) { return string_of_field(function, 13); }

std::vector<onnx::AttributeProto> default_attributes_of(const onnx::FunctionProto& function) {
  std::vector<onnx::AttributeProto> attributes;
  for (const std::string& bytes : strings_of_field(function, 11)) {
    if (!parse_binary_proto(bytes, attributes.emplace_back())) throw DataLoss("the default of an attribute is damaged");
  }
  return attributes;
}

}  // namespace symgrad::detail::onnx_import
