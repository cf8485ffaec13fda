// How a dump names its files.
#pragma once

#include <string>
#include <string_view>

namespace symgrad::detail {

inline constexpr std::string_view device_folder_prefix = "_tfdbg_device_";
inline constexpr std::string_view graph_file_prefix = "_tfdbg_graph_";
inline constexpr std::string_view metadata_file_prefix = "_tfdbg_core_metadata_";
/// The name prefixes of the nodes that the debugger adds to a dump's graph.
inline constexpr std::string_view copy_node_prefix = "__copy_";
inline constexpr std::string_view debug_node_prefix = "__dbg_";

/// Encodes a node's name, reversibly, as a relative path that stays inside its folder. Unsafe bytes become %XX, and a
/// component too long for a file name is split with "%/".
std::string to_dump_name(std::string_view node_name);
std::string from_dump_name(std::string_view path);

}  // namespace symgrad::detail
