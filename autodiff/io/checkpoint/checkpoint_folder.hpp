#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "checkpoint.hpp"

namespace symgrad {

/// Options of CheckpointFolder.
struct CheckpointFolderOptions {
  /// How many undamaged checkpoints to keep; at least 1.
  int keep = 3;
  /// Files are called "<prefix>-<step>.safetensors". No others are ever touched.
  std::string prefix = "checkpoint";
  /// Chooses the variables to save, as in SaveOptions. Restoring then needs `allow_missing`.
  std::function<bool(const Variable&)> only = {};
};

/// A file of a CheckpointFolder.
struct Checkpoint {
  /// The step that was given to `save`.
  std::int64_t step;
  /// The file, to pass to `restore_checkpoint` or `state_report`.
  std::filesystem::path path;
};

/// The last few checkpoints of a training run. The newest is the one with the highest step.
class CheckpointFolder {
 public:
  /// Manages the checkpoints in `folder`, which the first save creates.
  explicit CheckpointFolder(std::filesystem::path folder, CheckpointFolderOptions options = {},
                            Location = Location::here());

  /// Saves a checkpoint, and only then removes those older than the last `keep` undamaged ones.
  /// Returns the new file's path.
  std::filesystem::path save(const Session& session, std::int64_t step, Location = Location::here()) const;

  /// Lists the checkpoints, oldest first. The files are not opened.
  std::vector<Checkpoint> list() const;
  /// Returns the newest checkpoint whose checksums hold, or none if the folder has no checkpoints. Throws DataLoss if
  /// all are damaged, so that training does not silently restart from scratch.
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
