// Saving and restoring the variables of a Session, as a safetensors file.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "../../runtime/session.hpp"

namespace symgrad {

/// Writes every variable, slots and the counter of random ops included, as they are between two runs.
///
/// The file appears whole or not at all, and is on the disk when this returns. Tables are written in pieces, so it
/// needs no second copy. Throws FailedPrecondition if a variable has no value, and ResourceExhausted on a full disk.
void save_checkpoint(const Session& session, const std::filesystem::path& path, Location = Location::here());

/// For `restore_checkpoint`.
struct RestoreOptions {
  /// A variable that the file lacks stays as it is.
  bool allow_missing = false;
  /// A tensor that no variable takes is passed over.
  bool allow_unused = false;
  /// Gives a variable's name in the file, from its name in the graph. An empty name leaves that variable as it is.
  std::function<std::string(const std::string&)> name_in_file = {};
};

/// Sets the variables, whether or not they had values, from a checkpoint, another safetensors file or a .npz.
/// float16 and bfloat16 are widened to the variable's dtype.
///
/// If it throws, no variable has changed: DataLoss for a damaged file, NotFound for a missing one, and InvalidArgument
/// with every name that is missing, unused, or of another shape or dtype.
void restore_checkpoint(Session& session, const std::filesystem::path& path, const RestoreOptions& options = {},
                        Location = Location::here());

}  // namespace symgrad
