#include "whole_checkpoints.hpp"

#include <sys/stat.h>

#include <ctime>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>

namespace symgrad::detail {
namespace {

/// The device, the inode, the size and the second of the last change.
using FileStamp = std::tuple<dev_t, ino_t, off_t, std::time_t>;

// Returns none for a file that changed in the last seconds, since a further change could get the same timestamp.
std::optional<FileStamp> settled_stamp(const std::filesystem::path& path) {
  constexpr std::time_t settling_seconds = 3;
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || status.st_ctime + settling_seconds > std::time(nullptr)) return {};
  return FileStamp(status.st_dev, status.st_ino, status.st_size, status.st_ctime);
}

class VerifiedFiles {
 public:
  bool has(const std::filesystem::path& path, const FileStamp& stamp) {
    const std::lock_guard lock(mutex_);
    const auto found = stamps_.find(path);
    return found != stamps_.end() && found->second == stamp;
  }
  void add(const std::filesystem::path& path, const FileStamp& stamp) {
    const std::lock_guard lock(mutex_);
    stamps_[path] = stamp;
  }
  void forget(const std::filesystem::path& path) {
    const std::lock_guard lock(mutex_);
    stamps_.erase(path);
  }

 private:
  std::mutex mutex_;
  std::map<std::filesystem::path, FileStamp> stamps_;
};

// The object is never destroyed, since a program may save while it exits.
VerifiedFiles& verified_files() {
  static auto* const files = new VerifiedFiles;
  return *files;
}

}  // namespace

std::unique_ptr<CheckpointFile> open_whole_checkpoint(const std::filesystem::path& path) {
  try {
    auto file = std::make_unique<CheckpointFile>(path);
    file->verify();
    return file;
  } catch (const NotFound& error) {
    throw DataLoss(error.what());
  } catch (const InvalidArgument& error) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(path, ignored)) throw;  // It is unreadable, not damaged.
    throw DataLoss(error.what());
  }
}

bool is_whole_checkpoint(const std::filesystem::path& path) {
  const std::optional<FileStamp> stamp = settled_stamp(path);
  if (stamp && verified_files().has(path, *stamp)) return true;
  try {
    open_whole_checkpoint(path);
  } catch (const Error&) {
    return false;
  }
  if (stamp) verified_files().add(path, *stamp);
  return true;
}

void remove_checkpoint(const std::filesystem::path& path) {
  verified_files().forget(path);
  std::error_code error;
  std::filesystem::remove(path, error);
  if (error) throw_file_error(path, "remove this old checkpoint", error.value());
}

}  // namespace symgrad::detail
