#include "tensor_file.hpp"

#include <fmt/format.h>

#include "../context.hpp"
#include "npz.hpp"
#include "safetensors_stream.hpp"

namespace symgrad::detail {

std::string TensorFile::context(const StoredTensor& entry) const {
  return fmt::format("{}: tensor {}", file_.path().string(), quote(entry.name));
}

DType TensorFile::dtype(const StoredTensor& entry) const {
  return with_context(context(entry), [&] {
    if (!entry.encoding) throw InvalidArgument(fmt::format("the type {} is not supported", quote(entry.type)));
    return decoded_dtype(*entry.encoding, options_);
  });
}

void TensorFile::decode(const StoredTensor& entry, std::int64_t count, std::byte* buffer) const {
  const DType type = dtype(entry);
  with_context(context(entry), [&] { decode_in_place(*entry.encoding, count, buffer, type); });
}

Shape TensorFile::shape(const StoredTensor& entry) const {
  return with_context(context(entry), [&] {
    const Shape shape(entry.extents);
    shape.elements();
    return shape;
  });
}

Tensor TensorFile::read(const StoredTensor& entry) const {
  const DType type = dtype(entry);
  const Shape extents = shape(entry);
  Tensor tensor = with_context(context(entry), [&] { return allocate_tensor(type, extents); });
  read_range(entry, 0, tensor.size(), bytes_of(tensor));
  return tensor;
}

void TensorFile::read(const StoredTensor& entry, std::int64_t first, std::int64_t count, std::byte* destination) const {
  dtype(entry);
  const Shape extents = shape(entry);
  if (first < 0 || count < 0 || count > extents.elements() - first) {
    throw InvalidArgument(fmt::format("{}: {} elements from {} on are not within its shape {}", context(entry), count,
                                      first, to_string(extents)));
  }
  read_range(entry, first, count, destination);
}

std::unique_ptr<TensorFile> open_tensor_file(InputFile file, const TensorFileOptions& options) {
  // The length of a safetensors header may equal a zip signature, so test for both.
  if (is_zip(file) && !starts_as_safetensors(file)) return std::make_unique<NpzReader>(std::move(file), options);
  return std::make_unique<SafetensorsReader>(std::move(file), options);
}

}  // namespace symgrad::detail
