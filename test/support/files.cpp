#include "files.hpp"

#include <cstdlib>
#include <fstream>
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
