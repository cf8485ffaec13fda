#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>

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
  return text;
}

}  // namespace corpus
