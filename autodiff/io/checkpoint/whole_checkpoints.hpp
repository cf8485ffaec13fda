// Telling the whole files of a folder of checkpoints from the others.
#pragma once

#include <filesystem>
#include <memory>

#include "checkpoint_file.hpp"

namespace symgrad::detail {

/// Opens and verifies it. Throws DataLoss if it is damaged, or if the name leads to no regular file.
std::unique_ptr<CheckpointFile> open_whole_checkpoint(const std::filesystem::path& path);

/// False if it cannot be verified, for any reason. A whole file is read again only if it may have changed, so that a
/// save does not read all that a folder keeps.
bool is_whole_checkpoint(const std::filesystem::path& path);

void remove_checkpoint(const std::filesystem::path& path);

}  // namespace symgrad::detail
