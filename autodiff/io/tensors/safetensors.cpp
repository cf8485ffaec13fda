#include "safetensors.hpp"

#include "safetensors_stream.hpp"

namespace symgrad {

Safetensors read_safetensors(const std::filesystem::path& path, const TensorFileOptions& options) {
  const std::unique_ptr<detail::TensorFile> file = detail::open_tensor_file(path, options);
  // An unsupported type or rank is refused before gigabytes are read.
  for (const detail::StoredTensor& entry : file->entries()) {
    file->dtype(entry);
    file->shape(entry);
  }
  Safetensors contents{.metadata = file->metadata()};
  for (const detail::StoredTensor& entry : file->entries()) contents.tensors.emplace(entry.name, file->read(entry));
  return contents;
}

void write_safetensors(const std::filesystem::path& path, const Safetensors& contents) {
  std::vector<detail::TensorDeclaration> declarations;
  for (const auto& [name, tensor] : contents.tensors) declarations.push_back({name, tensor.dtype(), tensor.shape()});
  detail::SafetensorsWriter writer(path, std::move(declarations), contents.metadata);
  for (const detail::StoredTensor& entry : writer.entries()) {
    const Tensor& tensor = contents.tensors.at(entry.name);
    writer.append(detail::bytes_of(tensor), detail::byte_size(tensor));
  }
  writer.commit();
}

}  // namespace symgrad
