// Reading and writing files. Every error begins with the file's path.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace symgrad::detail {

/// Throws the Error that suits the `errno` value `code`, as "path: cannot `action`: reason".
[[noreturn]] void throw_file_error(const std::filesystem::path& path, std::string_view action, int code);

/// ".npy" for "data.NPY".
std::string lowercase_extension(const std::filesystem::path& path);

/// An open file descriptor, or -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() { reset(); }
  int get() const { return number_; }
  void reset(int number = -1);

 private:
  int number_;
};

/// Writes all of `bytes`. `path` is for messages.
void write_at(const Descriptor& file, const std::filesystem::path& path, std::int64_t offset, std::string_view bytes);

/// Creates the folder and its parents, unless they exist. For a symbolic link, it creates the target.
void make_folder(const std::filesystem::path& path);

/// The names in a folder, "." and ".." among them, and the `errno` that ended the list early, or 0.
struct FolderListing {
  std::vector<std::string> names;
  int error = 0;
};
/// libstdc++'s `directory_iterator` would end the program if memory ran out.
FolderListing list_folder(const std::filesystem::path& folder);

/// A regular file that is read in pieces, in any order and from any thread.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  const std::filesystem::path& path() const { return path_; }
  std::int64_t size() const { return size_; }

  /// Throws DataLoss if the file ends first.
  void read(std::int64_t offset, std::int64_t bytes, void* destination) const;
  std::string read(std::int64_t offset, std::int64_t bytes) const;
  /// Reads the first `bytes` bytes, or the whole file if it is shorter.
  std::string start(std::int64_t bytes) const { return read(0, bytes < size_ ? bytes : size_); }
  /// A file of more than `max_bytes` throws ResourceExhausted before it is read.
  std::string read_all(std::int64_t max_bytes) const;
  /// Throws DataLoss, as "path: problem".
  [[noreturn]] void throw_damaged(std::string_view problem) const;
  /// Throws DataLoss unless the file has exactly the size that its header calls for.
  void expect_size(std::int64_t bytes) const;

 private:
  [[noreturn]] void throw_truncated(std::int64_t needed) const;
  std::filesystem::path path_;
  Descriptor descriptor_;
  std::int64_t size_ = 0;
};

/// Writes a file that appears whole or not at all, even if the process is killed or the power fails.
///
/// The bytes go to an unnamed file (O_TMPFILE), which `commit` links to a hidden name and renames into place. If the
/// process is killed between the two, the next writer in that folder removes the hidden file.
/// A file that is replaced keeps its permissions. A symbolic link stays, and its target is replaced or made.
/// A full disk throws ResourceExhausted. Nothing is buffered, so write large pieces.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  ~AtomicFile();
  const std::filesystem::path& path() const { return path_; }

  void append(const void* data, std::int64_t bytes);
  void append(std::string_view bytes) { append(bytes.data(), std::ssize(bytes)); }
  /// Replaces bytes that were appended before, such as a checksum in a header.
  void overwrite(std::int64_t offset, std::string_view bytes);
  /// Returns when the file and its name are on the disk.
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path destination_;  // With links followed.
  std::filesystem::path temporary_;    // Empty while the file has no name, and after the commit.
  Descriptor descriptor_;
  std::int64_t size_ = 0;
};

/// As `InputFile::read_all`.
std::string read_file(const std::filesystem::path& path, std::int64_t max_bytes = INT64_MAX);

/// Writes `bytes` through an AtomicFile.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace symgrad::detail
