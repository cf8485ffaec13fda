// The format of a checkpoint: a safetensors file whose metadata hold a version, and a record for each tensor.
#pragma once

#include <map>
#include <memory>

#include "../state_value.hpp"
#include "../tensors/tensor_file.hpp"

namespace symgrad::detail {

void write_checkpoint(const std::filesystem::path& path, const std::vector<StateValue>& values);

/// An open checkpoint, or any other file of named tensors. Its header is checked at once.
class CheckpointFile {
 public:
  struct Record {
    std::uint32_t checksum = 0;
    StateRole role = {};
    std::optional<ElementBits> background = {};
  };

  explicit CheckpointFile(const std::filesystem::path& path);
  CheckpointFile(const CheckpointFile&) = delete;
  CheckpointFile& operator=(const CheckpointFile&) = delete;

  const std::filesystem::path& path() const { return path_; }
  const std::vector<StoredTensor>& entries() const { return tensors_->entries(); }
  /// Empty in a file from elsewhere.
  StateRole role(const StoredTensor& entry) const {
    return records_.empty() ? StateRole() : records_.at(entry.name).role;
  }
  /// It reads from this object, widening what needs it. Throws InvalidArgument for an unsupported type.
  StateValue value(const StoredTensor& entry) const;
  /// Reads all tensors, and throws DataLoss unless they have their checksums. A file from elsewhere has none.
  void verify() const;

 private:
  std::filesystem::path path_;
  std::unique_ptr<TensorFile> tensors_;
  std::map<std::string, Record> records_;
};

}  // namespace symgrad::detail
