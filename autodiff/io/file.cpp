#include "file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cctype>
#include <cerrno>
#include <deque>
#include <memory>
#include <system_error>

#include "../tensor/error.hpp"
#include "hidden_files.hpp"

namespace symgrad::detail {
namespace {

namespace fs = std::filesystem;

void require_regular(const fs::path& path, const struct stat& status) {
  if (S_ISREG(status.st_mode)) return;
  const std::string_view kind = S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device";
  throw InvalidArgument(fmt::format("{}: this is {}, not a regular file", path.string(), kind));
}

// Tries hidden names in the folder until one is free. `create(path)` returns whether it made the file.
template <class Create>
fs::path create_hidden(const fs::path& folder, const fs::path& for_messages, const Create& create) {
  while (true) {
    fs::path path = new_hidden_name(folder);
    if (create(path.c_str())) return path;
    if (errno != EEXIST) throw_file_error(for_messages, "write", errno);
  }
}

// The path through which linkat can give an O_TMPFILE file a name.
std::string proc_path_of(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

bool is_missing(const fs::path& path) {
  struct stat status = {};
  return lstat(path.c_str(), &status) != 0 && errno == ENOENT;
}

// The absolute path without links. Unlike `weakly_canonical`, it also follows a link whose target does not exist.
fs::path follow_links(const fs::path& path, std::string_view action) {
  constexpr int most_links = 40;  // As in the kernel.
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  if (error) throw_file_error(path, action, error.value());
  std::deque<fs::path> parts(absolute.begin(), absolute.end());
  fs::path followed;
  for (int links = 0; !parts.empty();) {
    const fs::path part = std::move(parts.front());
    parts.pop_front();
    if ((part.empty() || part == ".") && !parts.empty()) continue;
    const fs::path next = part == ".." ? followed.parent_path() : followed / part;
    const fs::path target = fs::read_symlink(next, error);
    if (error) {
      followed = next;
    } else if (++links <= most_links) {
      parts.insert(parts.begin(), target.begin(), target.end());
    } else {
      throw_file_error(path, action, ELOOP);
    }
  }
  return followed;
}

}  // namespace

std::string lowercase_extension(const fs::path& path) {
  std::string extension = path.extension().string();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension;
}

void throw_file_error(const fs::path& path, std::string_view action, int code) {
  const auto message = fmt::format("{}: cannot {}: {}", path.string(), action, std::generic_category().message(code));
  switch (code) {
    case ENOENT:
    case ENOTDIR:
      throw NotFound(message);
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
    case ENOMEM:
    case EMFILE:
    case ENFILE:
      throw ResourceExhausted(message);
    case EIO:
      throw DataLoss(message);
    default:
      throw InvalidArgument(message);
  }
}

void Descriptor::reset(int number) {
  if (number_ >= 0) close(number_);
  number_ = number;
}

void write_at(const Descriptor& file, const fs::path& path, std::int64_t offset, std::string_view bytes) {
  for (std::int64_t done = 0; done < std::ssize(bytes);) {
    const ssize_t count = pwrite(file.get(), bytes.data() + done, bytes.size() - done, offset + done);
    if (count < 0 && errno != EINTR) throw_file_error(path, "write", errno);
    if (count > 0) done += count;
  }
}

void make_folder(const fs::path& path) {
  std::error_code error;
  constexpr std::string_view action = "make this folder";
  if (fs::is_directory(path, error)) return;
  // A link that the system refuses to follow must not be followed by hand.
  if (error && error != std::errc::no_such_file_or_directory) throw_file_error(path, action, error.value());
  fs::create_directories(follow_links(path, action), error);
  if (error) throw_file_error(path, action, error.value());
}

FolderListing list_folder(const fs::path& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
  FolderListing listing;
  while (stream != nullptr) {
    errno = 0;
    const dirent* entry = readdir(stream.get());
    if (entry == nullptr) break;
    listing.names.emplace_back(entry->d_name);
  }
  listing.error = errno;
  return listing;
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
InputFile::InputFile(fs::path path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status = {};
  if (descriptor_.get() < 0 || fstat(descriptor_.get(), &status) != 0) throw_file_error(path_, "read", errno);
  require_regular(path_, status);
  size_ = status.st_size;
}

void InputFile::read(std::int64_t offset, std::int64_t bytes, void* destination) const {
  for (std::int64_t done = 0; done < bytes;) {
    const ssize_t count = pread(descriptor_.get(), static_cast<char*>(destination) + done, bytes - done, offset + done);
    if (count == 0) throw_truncated(offset + bytes);
    if (count < 0 && errno != EINTR) throw_file_error(path_, "read", errno);
    if (count > 0) done += count;
  }
}

std::string InputFile::read(std::int64_t offset, std::int64_t bytes) const {
  if (bytes > size_ - offset) throw_truncated(offset + bytes);
  std::string text(bytes, '\0');
  read(offset, bytes, text.data());
  return text;
}

std::string InputFile::read_all(std::int64_t max_bytes) const {
  if (size_ <= max_bytes) return read(0, size_);
  throw ResourceExhausted(
      fmt::format("{}: the file has {} bytes, but the limit is {}", path_.string(), size_, max_bytes));
}

void InputFile::throw_damaged(std::string_view problem) const {
  throw DataLoss(fmt::format("{}: {}", path_.string(), problem));
}

void InputFile::expect_size(std::int64_t bytes) const {
  if (size_ < bytes) throw_truncated(bytes);
  if (size_ > bytes) throw_damaged(fmt::format("{} unexpected bytes follow the data", size_ - bytes));
}

void InputFile::throw_truncated(std::int64_t needed) const {
  if (size_ == 0) throw_damaged("the file is empty");
  throw_damaged(fmt::format("the file is truncated: it has {} bytes and needs {}", size_, needed));
}

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)) {
  struct stat old = {};
  const bool replaces = stat(path_.c_str(), &old) == 0;
  if (replaces) {
    require_regular(path_, old);
  } else if (errno != ENOENT) {
    throw_file_error(path_, "write", errno);
  }
  destination_ = follow_links(path_, "write");
  const fs::path folder = destination_.parent_path();
  remove_leftovers(folder);

  const mode_t mode = replaces ? 0600 : 0666;
  descriptor_.reset(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (descriptor_.get() >= 0 && access(proc_path_of(descriptor_).c_str(), F_OK) == 0) {
    lock_against_removal(descriptor_);
  } else {
    // NFS and others lack O_TMPFILE. Until the named file is locked, another writer may remove it as a leftover.
    do {
      descriptor_.reset();
      temporary_ = create_hidden(folder, path_, [&](const char* name) {
        descriptor_.reset(open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
        return descriptor_.get() >= 0;
      });
      lock_against_removal(descriptor_);
    } while (is_missing(temporary_));
  }
  if (replaces) fchmod(descriptor_.get(), old.st_mode & 0777);  // Fails only where files have no permissions.
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::append(const void* data, std::int64_t bytes) {
  write_at(descriptor_, path_, size_, {static_cast<const char*>(data), static_cast<std::size_t>(bytes)});
  size_ += bytes;
}

void AtomicFile::overwrite(std::int64_t offset, std::string_view bytes) { write_at(descriptor_, path_, offset, bytes); }

void AtomicFile::commit() {
  const Descriptor folder(open(destination_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.get() < 0) throw_file_error(path_, "open its folder", errno);
  if (fsync(descriptor_.get()) != 0) throw_file_error(path_, "write", errno);
  // linkat cannot replace a file, so link to a hidden name first, and then rename.
  if (temporary_.empty()) {
    temporary_ = create_hidden(destination_.parent_path(), path_, [link = proc_path_of(descriptor_)](const char* name) {
      return linkat(AT_FDCWD, link.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
    if (fsync(descriptor_.get()) != 0) throw_file_error(path_, "write", errno);  // Flushes the new link count.
  }
  if (rename(temporary_.c_str(), destination_.c_str()) != 0) throw_file_error(path_, "write", errno);
  temporary_.clear();
  descriptor_.reset();
  // EINVAL comes from file systems that have nothing to flush for a folder.
  if (fsync(folder.get()) != 0 && errno != EINVAL) throw_file_error(path_, "flush its folder", errno);
}

std::string read_file(const fs::path& path, std::int64_t max_bytes) { return InputFile(path).read_all(max_bytes); }

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.append(bytes);
  file.commit();
}

}  // namespace symgrad::detail
