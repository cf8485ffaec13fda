#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "checkpoint.hpp"

namespace symgrad {

/// For CheckpointFolder.
struct CheckpointFolderOptions {
  /// How many whole ones to keep; at least 1.
  int keep = 3;
  /// Files are called "<prefix>-<step>.safetensors". No others are ever touched.
  std::string prefix = "checkpoint";
  /// Chooses the variables to save, as in SaveOptions. Restoring them then takes `allow_missing`.
  std::function<bool(const Variable&)> only = {};
};

/// A file of a CheckpointFolder.
struct Checkpoint {
  /// As it was given to `save`.
  std::int64_t step;
  /// For `restore_checkpoint` or `state_report`.
  std::filesystem::path path;
};

/// The last few checkpoints of a training run. The newest is the one with the highest step.
class CheckpointFolder {
 public:
  /// The folder is made by the first save.
  explicit CheckpointFolder(std::filesystem::path folder, CheckpointFolderOptions options = {},
                            Location = Location::here());

  /// Saves, and only then removes the earlier checkpoints that are older than the last `keep` whole ones.
  /// Returns the new file's path.
  std::filesystem::path save(const Session& session, std::int64_t step, Location = Location::here()) const;

  /// Oldest first. The files are not opened.
  std::vector<Checkpoint> list() const;
  /// The newest that is whole, which it reads to make sure. None if there are no checkpoints; if there are, and all are
  /// damaged, it throws DataLoss, so that a run does not quietly start again from nothing.
  std::optional<Checkpoint> newest() const;
  /// Restores `newest()`, if there is one, and returns it. Another process may be saving meanwhile.
  std::optional<Checkpoint> restore_newest(Session& session, const RestoreOptions& options = {},
                                           Location = Location::here()) const;

 private:
  std::string file_name(std::int64_t step) const;

  std::filesystem::path folder_;
  CheckpointFolderOptions options_;
};

}  // namespace symgrad
