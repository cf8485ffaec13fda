#include "model_file.hpp"

#include "../../../autodiff/io/file.hpp"
#include "../arena_message.hpp"
#include "onnx_op.hpp"
#include "writer.hpp"

namespace symgrad::detail::onnx_export {
namespace {

constexpr int ir_version = 8;  // That of ONNX 1.13, which introduced opset 18.

std::string_view elements_as_bytes(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(bytes_of(tensor)), static_cast<std::size_t>(byte_size(tensor))};
}

/// The file of weights. Each starts at a new page, so that engines can map it.
class ExternalData {
 public:
  explicit ExternalData(std::filesystem::path model) : file_(model += ".data") {}

  void add(const Tensor& tensor, onnx::TensorProto& described) {
    constexpr std::int64_t page = 4096;
    const std::string gap(-size_ & (page - 1), '\0');
    file_.append(gap);
    file_.append(elements_as_bytes(tensor));
    const std::int64_t offset = size_ + std::ssize(gap);
    size_ = offset + byte_size(tensor);
    described.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair{"location", file_.path().filename().string()},
                                     {"offset", std::to_string(offset)},
                                     {"length", std::to_string(byte_size(tensor))}}) {
      onnx::StringStringEntryProto& entry = *described.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  }
  void commit() { file_.commit(); }

 private:
  AtomicFile file_;
  std::int64_t size_ = 0;
};

}  // namespace

void write_model_file(const std::filesystem::path& path, const Model& model, std::int64_t most_bytes) {
  constexpr std::int64_t most_header_bytes = 16;  // The tags and lengths that a tensor's data adds.
  constexpr std::int64_t least_external_bytes = 1024;
  const ArenaMessage<onnx::ModelProto> message;
  message->set_ir_version(ir_version);
  message->set_producer_name("symgrad");
  message->add_opset_import()->set_version(opset);
  const std::vector<Tensor> tensors = write_graph(model, *message->mutable_graph());

  auto bytes = static_cast<std::int64_t>(message->ByteSizeLong());
  for (const Tensor& tensor : tensors) bytes += byte_size(tensor) + most_header_bytes;
  AtomicFile file(path);
  std::optional<ExternalData> external;
  if (bytes > most_bytes) external.emplace(path);
  for (int i = 0; i < std::ssize(tensors); ++i) {
    onnx::TensorProto& described = *message->mutable_graph()->mutable_initializer(i);
    if (external && byte_size(tensors[i]) >= least_external_bytes) {
      external->add(tensors[i], described);
    } else {
      described.set_raw_data(std::string(elements_as_bytes(tensors[i])));
    }
  }
  if (message->ByteSizeLong() > INT32_MAX) {
    fail<ResourceExhausted>("{}: the model has 2 GiB or more, even without its weights", path.string());
  }
  file.append(message->SerializeAsString());
  if (external) external->commit();
  file.commit();
}

}  // namespace symgrad::detail::onnx_export
