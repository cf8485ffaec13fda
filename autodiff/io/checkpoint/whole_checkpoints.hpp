// Telling whole checkpoints from damaged ones.
#pragma once

#include <filesystem>
#include <memory>

#include "checkpoint_file.hpp"

namespace symgrad::detail {

/// Opens a checkpoint and verifies its checksums. Throws DataLoss if it is damaged, or if the name leads to no regular
/// file.
std::unique_ptr<CheckpointFile> open_whole_checkpoint(const std::filesystem::path& path);

/// False if the file cannot be verified, for any reason. Success is cached until the file changes, so that a save does
/// not reread every checkpoint that the folder keeps.
bool is_whole_checkpoint(const std::filesystem::path& path);

void remove_checkpoint(const std::filesystem::path& path);

}  // namespace symgrad::detail
