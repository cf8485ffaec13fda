#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace symgrad::test {

/// The path of `name` in test/data.
std::filesystem::path data_path(std::string_view name = {});

/// The bytes of a file, read without the library's help.
std::string contents_of(const std::filesystem::path& path);

/// `bytes` as one gzip stream.
std::string gzipped(std::string_view bytes);

/// The bytes that a gzipped file holds.
std::string gunzipped(const std::filesystem::path& path);

/// A new folder, removed with all it holds when this object goes.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }
  /// Makes the file `name` and returns its path.
  std::filesystem::path write(std::string_view name, std::string_view bytes) const;
  /// The number of files and folders directly inside.
  int entries() const;

 private:
  std::filesystem::path path_;
};

}  // namespace symgrad::test
