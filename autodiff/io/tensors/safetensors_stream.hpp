// Safetensors files piece by piece, for tensors too large to hold twice.
#pragma once

#include "safetensors_header.hpp"
#include "tensor_file.hpp"

namespace symgrad::detail {

/// True if the file starts with a header length within the format's limit, followed by a brace or white space.
/// Throws DataLoss if it is too short to tell.
bool starts_as_safetensors(const InputFile& file);

class SafetensorsReader : public TensorFile {
 public:
  SafetensorsReader(InputFile file, const TensorFileOptions& options);
  explicit SafetensorsReader(const std::filesystem::path& path) : SafetensorsReader(InputFile(path), {}) {}

  /// Reads the tensors' bytes as they are stored, for a checksum. `offset` counts from the end of the header.
  void read_raw(std::int64_t offset, std::int64_t bytes, void* destination) const;

 private:
  void read_range(const StoredTensor& entry, std::int64_t first, std::int64_t count,
                  std::byte* destination) const override;

  std::int64_t data_offset_ = 0;
};

struct TensorDeclaration {
  std::string name;
  DType dtype;
  Shape shape;
};

/// Writes the header at once and takes the tensors' bytes in pieces. The file appears only at `commit`.
class SafetensorsWriter {
 public:
  SafetensorsWriter(const std::filesystem::path& path, std::vector<TensorDeclaration> tensors,
                    std::map<std::string, std::string> metadata = {});

  /// The order in which the bytes must come: wide dtypes first, which aligns every tensor, and otherwise as declared.
  const std::vector<StoredTensor>& entries() const { return header_.entries; }
  /// Appends bytes, which need not end at a tensor's boundary.
  void append(const void* data, std::int64_t bytes);
  /// Replaces a value of the metadata by one of the same length, such as a checksum that is known only at the end.
  void replace_metadata(const std::string& key, const std::string& value);
  /// Throws FailedPrecondition if bytes are missing.
  void commit();

 private:
  std::string header_text() const;
  AtomicFile file_;
  SafetensorsHeader header_;
  std::int64_t header_bytes_ = 0;
  std::int64_t appended_ = 0;
};

}  // namespace symgrad::detail
