// Telling a user who gave the wrong kind of file what it is, and what to do.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "file.hpp"

namespace symgrad::detail {

/// Throws DataLoss if the file has another recognised format, such as HDF5. `wanted` is a phrase like "a GraphDef".
void refuse_known_kind(const InputFile& file, std::string_view wanted);

/// Throws DataLoss to say that the file is not `wanted`, and names its format if that is recognised.
[[noreturn]] void refuse_other_kind(const InputFile& file, std::string_view wanted);

/// As `read_file`, for a format without a signature. A file of another recognised format is refused.
std::string read_file_as(std::string_view wanted, const std::filesystem::path& path, std::int64_t max_bytes);

}  // namespace symgrad::detail
