// Telling a user who gave the wrong kind of file what it is, and what to do.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "file.hpp"

namespace symgrad::detail {

/// For a file that is not `wanted`, as in "a GraphDef": throws DataLoss if it is of a kind that we can name.
void refuse_known_kind(const InputFile& file, std::string_view wanted);

/// The same, but it throws for any file.
[[noreturn]] void refuse_other_kind(const InputFile& file, std::string_view wanted);

/// As `read_file`, for a format without a signature. A file of a kind that we can name is refused.
std::string read_file_as(std::string_view wanted, const std::filesystem::path& path, std::int64_t max_bytes);

}  // namespace symgrad::detail
