#pragma once

#include "checkpoint.hpp"
#include "checkpoint_file.hpp"

namespace symgrad::detail {

/// As `restore_checkpoint`, from a file that is open and has been verified.
RestoreReport restore_verified(Session& session, const CheckpointFile& file, const RestoreOptions& options,
                               Location location);

}  // namespace symgrad::detail
