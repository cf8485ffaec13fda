// The names that a file has while it is written. Its writer holds a lock on it, which ends with the process, so a
// hidden file without a lock is a leftover.
#pragma once

#include <filesystem>

#include "file.hpp"

namespace symgrad::detail {

/// A name in `folder` that this process has not used. A killed process with the same id may have left it taken.
std::filesystem::path new_hidden_name(const std::filesystem::path& folder);

/// Protects the file from `remove_leftovers` for as long as it is open.
void lock_against_removal(const Descriptor& file);

/// Removes the hidden files of writers that were killed. It skips those that it cannot remove.
/// A folder of thousands of files is searched only by some of the calls, so that filling one takes linear time.
void remove_leftovers(const std::filesystem::path& folder);

}  // namespace symgrad::detail
