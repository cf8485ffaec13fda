#include "safetensors.hpp"

#include "safetensors_stream.hpp"
#include "shards.hpp"

namespace symgrad {

Safetensors read_safetensors(const std::filesystem::path& path, const TensorFileOptions& options) {
  const detail::Shards shards = detail::open_shards(path, options);
  // An unsupported type or rank is refused before gigabytes are read.
  for (const auto& file : shards) {
    for (const detail::StoredTensor& entry : file->entries()) {
      file->dtype(entry);
      file->shape(entry);
    }
  }
  Safetensors contents;
  if (!shards.empty()) contents.metadata = shards.front()->metadata();
  for (const auto& file : shards) {
    // Metadata keys may depend on each other, as a checkpoint's do, so all are dropped if the shards differ.
    if (file->metadata() != contents.metadata) contents.metadata.clear();
    for (const detail::StoredTensor& entry : file->entries()) contents.tensors.emplace(entry.name, file->read(entry));
  }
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
