#include "hidden_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>

namespace symgrad::detail {
namespace {

constexpr std::string_view hidden_prefix = ".symgrad-";
constexpr std::string_view hidden_suffix = ".tmp";

bool is_hidden_name(std::string_view name) {
  if (!name.starts_with(hidden_prefix) || !name.ends_with(hidden_suffix)) return false;
  return name.find_first_not_of("0123456789-", hidden_prefix.size()) == name.size() - hidden_suffix.size();
}

bool is_due_for_cleanup(const std::filesystem::path& folder) {
  constexpr std::uint64_t listed_bytes_per_call = 1 << 16;
  static std::atomic<std::uint64_t> calls = 0;
  struct stat status = {};
  if (stat(folder.c_str(), &status) != 0) return false;
  const std::uint64_t period = static_cast<std::uint64_t>(status.st_size) / listed_bytes_per_call + 1;
  return period == 1 || calls++ % period == 0;
}

}  // namespace

std::filesystem::path new_hidden_name(const std::filesystem::path& folder) {
  static std::atomic<std::uint64_t> count = 0;
  return folder / fmt::format("{}{}-{}{}", hidden_prefix, getpid(), count++, hidden_suffix);
}

// Failure is harmless: on a file system without locks, `remove_leftovers` cannot lock either, and removes nothing.
void lock_against_removal(const Descriptor& file) {
  while (flock(file.get(), LOCK_EX) != 0 && errno == EINTR) continue;
}

void remove_leftovers(const std::filesystem::path& folder) {
  if (!is_due_for_cleanup(folder)) return;
  for (const std::string& name : list_folder(folder).names) {
    if (!is_hidden_name(name)) continue;
    const std::filesystem::path path = folder / name;
    const Descriptor file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (file.get() >= 0 && flock(file.get(), LOCK_SH | LOCK_NB) == 0) unlink(path.c_str());
  }
}

}  // namespace symgrad::detail
