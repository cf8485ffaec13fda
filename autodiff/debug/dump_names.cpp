#include "dump_names.hpp"

#include <fmt/format.h>

#include <charconv>

namespace symgrad::detail {

std::string to_dump_name(std::string_view node_name) {
  constexpr std::size_t longest_part = 180;  // Leaves room for the slot, the op and the time.
  std::string path;
  std::size_t part = 0;  // Where the last path component starts.
  for (const char letter : node_name) {
    if (path.size() - part >= longest_part) part = path.append("%/").size();
    const auto byte = static_cast<unsigned char>(letter);
    // A leading underscore is reserved for the debugger's own files and nodes.
    const bool is_bad_start = path.size() == part && (letter == '.' || letter == '/' || letter == '_');
    if (is_bad_start || byte < ' ' || byte > '~' || letter == '%' || letter == '\\') {
      path += fmt::format("%{:02X}", byte);
      continue;
    }
    path += letter;
    if (letter == '/') part = path.size();
  }
  return path;
}

std::string from_dump_name(std::string_view path) {
  std::string name;
  while (!path.empty()) {
    unsigned char byte = 0;
    const bool is_escape =
        path.size() >= 3 && path[0] == '%' && std::from_chars(&path[1], &path[1] + 2, byte, 16).ptr == &path[1] + 2;
    const bool is_cut = path.starts_with("%/");
    if (!is_cut) name += is_escape ? static_cast<char>(byte) : path[0];
    path.remove_prefix(is_escape ? 3 : is_cut ? 2 : 1);
  }
  return name;
}

}  // namespace symgrad::detail
