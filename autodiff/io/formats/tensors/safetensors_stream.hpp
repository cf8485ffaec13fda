// Safetensors files piece by piece, for tensors too large to hold twice.
#pragma once

#include "../../../tensor/tensor.hpp"
#include "../../file.hpp"
#include "safetensors_header.hpp"

namespace symgrad::detail {

/// Reads and checks the header at once, and a tensor's elements when they are asked for.
class SafetensorsReader {
 public:
  explicit SafetensorsReader(const std::filesystem::path& path, const TensorFileOptions& options = {});

  /// In the order of their bytes.
  const std::vector<StoredTensor>& entries() const { return header_.entries; }
  const std::map<std::string, std::string>& metadata() const { return header_.metadata; }

  /// The dtype that `entry` is read as. Throws InvalidArgument if there is none, or if the options forbid it.
  DType dtype(const StoredTensor& entry) const;
  Tensor read(const StoredTensor& entry) const;
  /// Reads `count` elements from element `first` on, as `dtype(entry)`.
  void read(const StoredTensor& entry, std::int64_t first, std::int64_t count, std::byte* destination) const;
  /// Reads the tensors' bytes as they are stored, for a checksum. `offset` counts as `StoredTensor::begin` does.
  void read_raw(std::int64_t offset, std::int64_t bytes, void* destination) const;

 private:
  std::string context(const StoredTensor& entry) const;
  InputFile file_;
  TensorFileOptions options_;
  SafetensorsHeader header_;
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
  /// A piece may end anywhere.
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
