#pragma once

#include <symgrad/event.pb.h>

#include <filesystem>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

namespace symgrad::detail {

/// The events of a TensorBoard log, up to the first that is cut off or damaged. One that cannot be read has none.
void for_each_event(const std::filesystem::path& log, const std::function<void(const proto::Event&)>& visit);

/// The logs that a folder held when a writer began. They are read newest first, and only as far as a tag needs.
class EarlierLogs {
 public:
  explicit EarlierLogs(const std::filesystem::path& folder);

  /// True if a point at this step would turn the tag's curve back. Repeating a single point does not.
  bool have_passed(const std::string& tag, std::int64_t step);

 private:
  struct Steps {
    std::int64_t first, last;
  };

  void read_newest_unread();

  std::vector<std::filesystem::path> unread_;  // Oldest first.
  std::unordered_map<std::string, Steps> steps_;
  std::int64_t purged_from_ = INT64_MAX;  // By the logs that have been read, in those that have not.
};

}  // namespace symgrad::detail
