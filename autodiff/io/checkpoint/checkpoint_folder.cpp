#include "checkpoint_folder.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <functional>

#include "restore.hpp"
#include "whole_checkpoints.hpp"

namespace symgrad {
namespace {

// Calls `use` on the newest undamaged checkpoint. Another process may remove files at any time, so `use` gets an open
// file, and a search that finds nothing is repeated if the folder changed meanwhile.
std::optional<Checkpoint> use_newest(const CheckpointFolder& folder, const std::filesystem::path& path,
                                     const std::function<void(const detail::CheckpointFile&)>& use) {
  const auto is_same = [](const std::vector<Checkpoint>& a, const std::vector<Checkpoint>& b) {
    return std::ranges::equal(a, b, {}, &Checkpoint::step, &Checkpoint::step);
  };
  while (true) {
    const std::vector<Checkpoint> all = folder.list();
    std::string faults;
    for (auto checkpoint = all.rbegin(); checkpoint != all.rend(); ++checkpoint) {
      try {
        use(*detail::open_whole_checkpoint(checkpoint->path));
        return *checkpoint;
      } catch (const DataLoss& error) {
        faults += fmt::format("\n  {}", error.what());
      }
      std::error_code ignored;
      const bool is_gone = !std::filesystem::exists(std::filesystem::symlink_status(checkpoint->path, ignored));
      if (is_gone && !is_same(all, folder.list())) break;  // A newer one has taken its place.
    }
    if (!is_same(all, folder.list())) continue;
    if (all.empty()) return {};
    throw DataLoss(fmt::format("{}: no checkpoint here is whole{}", path.string(), faults));
  }
}

}  // namespace

CheckpointFolder::CheckpointFolder(std::filesystem::path folder, CheckpointFolderOptions options, Location location)
    : folder_(folder.empty() ? "." : std::move(folder)), options_(std::move(options)) {
  detail::set_current_location(location);
  if (options_.keep < 1) detail::fail("CheckpointFolder: keep must be at least 1, not {}", options_.keep);
  if (options_.prefix.find('/') != std::string::npos)
    detail::fail("CheckpointFolder: the prefix \"{}\" is part of a file's name, so it cannot hold a /",
                 options_.prefix);
}

std::string CheckpointFolder::file_name(std::int64_t step) const {
  return fmt::format("{}-{}.safetensors", options_.prefix, step);
}

std::filesystem::path CheckpointFolder::save(const Session& session, std::int64_t step, Location location) const {
  detail::set_current_location(location);
  if (step < 0) detail::fail("a checkpoint's step must be 0 or more, not {}", step);
  detail::make_folder(folder_);
  std::filesystem::path path = folder_ / file_name(step);
  save_checkpoint(session, {path, location}, {.only = options_.only});
  std::vector<Checkpoint> earlier = list();
  std::erase_if(earlier, [&](const Checkpoint& other) { return other.step >= step; });
  if (std::ssize(earlier) < options_.keep) return path;
  for (int whole = 1; whole < options_.keep && !earlier.empty(); earlier.pop_back()) {
    if (detail::is_whole_checkpoint(earlier.back().path)) ++whole;
  }
  for (const Checkpoint& old : earlier) detail::remove_checkpoint(old.path);
  return path;
}

std::vector<Checkpoint> CheckpointFolder::list() const {
  std::vector<Checkpoint> found;
  const auto [names, error] = detail::list_folder(folder_);
  if (error != 0 && error != ENOENT) detail::throw_file_error(folder_, "list", error);
  for (const std::string& name : names) {
    std::int64_t step = -1;
    std::from_chars(name.data() + std::min(name.size(), options_.prefix.size() + 1), name.data() + name.size(), step);
    if (step >= 0 && name == file_name(step)) found.push_back({step, folder_ / name});
  }
  std::ranges::sort(found, {}, &Checkpoint::step);
  return found;
}

std::optional<Checkpoint> CheckpointFolder::newest() const {
  return use_newest(*this, folder_, [](const detail::CheckpointFile&) {});
}

std::optional<Checkpoint> CheckpointFolder::restore_newest(Session& session, const RestoreOptions& options,
                                                           Location location) const {
  return use_newest(*this, folder_, [&](const detail::CheckpointFile& file) {
    detail::restore_verified(session, file, options, location);
  });
}

}  // namespace symgrad
