// The format of a checkpoint: a safetensors file whose metadata hold a version, and a record for each tensor.
#pragma once

#include <map>
#include <memory>

#include "../state_value.hpp"
#include "../tensors/shards.hpp"

namespace symgrad::detail {

/// `metadata` is stored along with the checkpoint's own keys.
void write_checkpoint(const std::filesystem::path& path, const std::vector<StateValue>& values,
                      std::map<std::string, std::string> metadata = {});

/// An open checkpoint, or any other file of named tensors, whole or in shards. The headers are checked at once.
class CheckpointFile {
 public:
  struct Record {
    std::uint32_t checksum = 0;
    StateRole role = {};
    std::optional<ElementBits> background = {};
    NextStep next_step = {};
  };

  explicit CheckpointFile(const std::filesystem::path& path);
  CheckpointFile(const CheckpointFile&) = delete;
  CheckpointFile& operator=(const CheckpointFile&) = delete;

  const std::filesystem::path& path() const { return path_; }
  const std::vector<StoredTensor>& entries() const { return entries_; }
  /// The role is empty in a file that is not a symgrad checkpoint.
  const StateRole& role(const StoredTensor& entry) const { return places_.at(entry.name).record.role; }
  /// The result reads lazily through this object, so it must not outlive it. Integer types that symgrad lacks are
  /// widened; other unsupported types throw InvalidArgument.
  StateValue value(const StoredTensor& entry) const;
  /// Reads all tensors, and throws DataLoss if a checksum differs. Other tools' files have no checksums.
  void verify() const;

 private:
  struct Place {
    const TensorFile* shard;
    bool has_record;
    Record record;
  };

  std::filesystem::path path_;
  Shards shards_;
  std::vector<StoredTensor> entries_;
  std::map<std::string, Place> places_;
};

}  // namespace symgrad::detail
