// How a dump names its files.
#pragma once

#include <string>
#include <string_view>

namespace symgrad::detail {

inline constexpr std::string_view device_folder_prefix = "_tfdbg_device_";
inline constexpr std::string_view graph_file_prefix = "_tfdbg_graph_";
inline constexpr std::string_view metadata_file_prefix = "_tfdbg_core_metadata_";
/// The nodes that a dump's graph has beyond those that ran.
inline constexpr std::string_view copy_node_prefix = "__copy_";
inline constexpr std::string_view debug_node_prefix = "__dbg_";

/// A node's name as a relative path that stays inside its folder, and comes back from the file system as it is. Bytes
/// that would do harm become %XX, and a part too long for a file's name is cut with "%/".
std::string to_dump_name(std::string_view node_name);
std::string from_dump_name(std::string_view path);

}  // namespace symgrad::detail
