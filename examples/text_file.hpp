#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace corpus {

/// A UTF-8 file without its byte order mark. Its lines may end in LF, CRLF or CR, and end in LF here.
inline std::string read_text(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path)) throw std::runtime_error(path.string() + ": cannot read this file");
  std::ostringstream contents;
  contents << file.rdbuf();
  const std::string bytes = std::move(contents).str();
  if (bytes.find('\0') != std::string::npos) {
    throw std::runtime_error(path.string() + ": this is UTF-16 or a binary file; save it as UTF-8 text");
  }
  std::string text;
  for (std::size_t i = bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0; i < bytes.size(); ++i) {
    if (bytes[i] != '\r' || bytes[i + 1] != '\n') text += bytes[i] == '\r' ? '\n' : bytes[i];
  }
  if (text.ends_with('\x1a')) text.pop_back();  // DOS's end mark.
  return text;
}

/// Where the UTF-8 character that begins at `start` ends.
inline std::size_t end_of_character(std::string_view text, std::size_t start) {
  std::size_t end = start + 1;
  while (end < text.size() && (text[end] & 0xC0) == 0x80) ++end;
  return end;
}

}  // namespace corpus
