#include "safetensors_stream.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "../context.hpp"
#include "../file_kinds.hpp"

namespace symgrad::detail {
namespace {

constexpr std::int64_t length_bytes = 8;
constexpr std::int64_t longest_header = 100'000'000;  // The format's own limit.

}  // namespace

bool starts_as_safetensors(const InputFile& file) {
  std::int64_t length = 0;
  file.read(0, length_bytes, &length);
  return length > 0 && length <= longest_header && file.read(length_bytes, 1).find_first_of("{ \t\r\n") == 0;
}

SafetensorsReader::SafetensorsReader(InputFile file, const TensorFileOptions& options)
    : TensorFile(std::move(file), options) {
  std::int64_t length = 0;
  file_.read(0, length_bytes, &length);
  if (length > longest_header && length < file_.size()) {
    file_.throw_damaged(fmt::format("its header has {} bytes, but the format's limit is {}", length, longest_header));
  }
  if (!starts_as_safetensors(file_)) refuse_other_kind(file_, "a safetensors file");
  const std::string text = file_.read(length_bytes, length);
  SafetensorsHeader header = with_context(file_.path().string(), [&] { return parse_safetensors_header(text); });
  data_offset_ = length_bytes + length;
  file_.expect_size(data_offset_ + header.data_bytes());
  entries_ = std::move(header.entries);
  metadata_ = std::move(header.metadata);
}

void SafetensorsReader::read_range(const StoredTensor& entry, std::int64_t first, std::int64_t count,
                                   std::byte* destination) const {
  read_raw(entry.begin + first * entry.encoding->size, count * entry.encoding->size, destination);
  decode(entry, count, destination);
}

void SafetensorsReader::read_raw(std::int64_t offset, std::int64_t bytes, void* destination) const {
  file_.read(data_offset_ + offset, bytes, destination);
}

SafetensorsWriter::SafetensorsWriter(const std::filesystem::path& path, std::vector<TensorDeclaration> tensors,
                                     std::map<std::string, std::string> metadata)
    : file_(path), header_{.metadata = std::move(metadata)} {
  std::ranges::stable_sort(tensors, std::greater(), [](const auto& tensor) { return size_of(tensor.dtype); });
  for (TensorDeclaration& tensor : tensors) {
    const std::int64_t begin = header_.data_bytes();
    header_.entries.push_back({std::move(tensor.name), std::string(safetensors_type(tensor.dtype)),
                               encoding_of(tensor.dtype), std::vector(tensor.shape.begin(), tensor.shape.end()), begin,
                               begin + byte_size(tensor.dtype, tensor.shape)});
  }
  const std::string text = header_text();
  header_bytes_ = std::ssize(text);
  if (header_bytes_ > longest_header) {
    throw ResourceExhausted(fmt::format("{}: the names and metadata take {} bytes, but the format's limit is {}",
                                        path.string(), header_bytes_, longest_header));
  }
  file_.append(&header_bytes_, length_bytes);
  file_.append(text);
}

std::string SafetensorsWriter::header_text() const {
  return with_context(file_.path().string(), [&] { return format_safetensors_header(header_); });
}

void SafetensorsWriter::append(const void* data, std::int64_t bytes) {
  if (bytes > header_.data_bytes() - appended_) {
    throw InvalidArgument(fmt::format("{}: more bytes were given than its tensors hold", file_.path().string()));
  }
  file_.append(data, bytes);
  appended_ += bytes;
}

void SafetensorsWriter::replace_metadata(const std::string& key, const std::string& value) {
  header_.metadata[key] = value;
  const std::string text = header_text();
  if (std::ssize(text) != header_bytes_) {
    throw InvalidArgument(
        fmt::format("{}: the new value of {} does not fit the header", file_.path().string(), quote(key)));
  }
  file_.overwrite(length_bytes, text);
}

void SafetensorsWriter::commit() {
  if (appended_ != header_.data_bytes()) {
    throw FailedPrecondition(fmt::format("{}: only {} of its tensors' {} bytes were given", file_.path().string(),
                                         appended_, header_.data_bytes()));
  }
  file_.commit();
}

}  // namespace symgrad::detail
