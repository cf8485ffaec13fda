#include "files.hpp"

#include <zlib.h>

#include <cstdlib>
#include <fstream>
#include <memory>
#include <sstream>
#include <stdexcept>

namespace symgrad::test {

namespace fs = std::filesystem;

fs::path data_path(std::string_view name) { return fs::path(SYMGRAD_TEST_DATA) / name; }

std::string contents_of(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot open " + path.string());
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

std::string gzipped(std::string_view bytes) {
  const TemporaryFolder folder;
  gzFile file = gzopen((folder / "file").c_str(), "wb");
  gzfwrite(bytes.data(), 1, bytes.size(), file);
  gzclose(file);
  return contents_of(folder / "file");
}

std::string gunzipped(const std::filesystem::path& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  std::string bytes;
  std::string piece(1 << 16, '\0');
  for (int count = 1; count != 0; bytes.append(piece, 0, count)) {
    count = gzread(file.get(), piece.data(), static_cast<unsigned>(piece.size()));
    if (count < 0) throw std::runtime_error("cannot read " + path.string());
  }
  return bytes;
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = fs::temp_directory_path() / "symgrad-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TemporaryFolder::write(std::string_view name, std::string_view bytes) const {
  std::ofstream(path_ / name, std::ios::binary) << bytes;
  return path_ / name;
}

int TemporaryFolder::entries() const { return static_cast<int>(std::distance(fs::directory_iterator(path_), {})); }

}  // namespace symgrad::test
