#include "checkpoint_folder.hpp"

#include <algorithm>
#include <charconv>

#include "checkpoint_file.hpp"

namespace symgrad {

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
  save_checkpoint(session, path, location);
  std::vector<Checkpoint> earlier = list();
  std::erase_if(earlier, [&](const Checkpoint& other) { return other.step >= step; });
  for (std::int64_t i = 0; i <= std::ssize(earlier) - options_.keep; ++i) {
    std::error_code error;
    std::filesystem::remove(earlier[i].path, error);
    if (error) detail::throw_file_error(earlier[i].path, "remove this old checkpoint", error.value());
  }
  return path;
}

std::vector<Checkpoint> CheckpointFolder::list() const {
  std::vector<Checkpoint> found;
  std::error_code error;
  for (std::filesystem::directory_iterator file(folder_, error), end; !error && file != end; file.increment(error)) {
    const std::string name = file->path().filename().string();
    std::int64_t step = -1;
    std::from_chars(name.data() + std::min(name.size(), options_.prefix.size() + 1), name.data() + name.size(), step);
    if (step >= 0 && name == file_name(step)) found.push_back({step, file->path()});
  }
  if (error && error != std::errc::no_such_file_or_directory) detail::throw_file_error(folder_, "list", error.value());
  std::ranges::sort(found, {}, &Checkpoint::step);
  return found;
}

std::optional<Checkpoint> CheckpointFolder::newest() const {
  const std::vector<Checkpoint> all = list();
  std::string faults;
  for (auto checkpoint = all.rbegin(); checkpoint != all.rend(); ++checkpoint) {
    try {
      detail::CheckpointFile(checkpoint->path).verify();
      return *checkpoint;
    } catch (const DataLoss& error) {
      faults += fmt::format("\n  {}", error.what());
    }
  }
  if (all.empty()) return {};
  throw DataLoss(fmt::format("{}: no checkpoint here is whole{}", folder_.string(), faults));
}

std::optional<Checkpoint> CheckpointFolder::restore_newest(Session& session, const RestoreOptions& options,
                                                           Location location) const {
  std::optional<Checkpoint> found = newest();
  if (found) restore_checkpoint(session, found->path, options, location);
  return found;
}

}  // namespace symgrad
