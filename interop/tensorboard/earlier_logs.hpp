#pragma once

#include <symgrad/event.pb.h>

#include <filesystem>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

namespace symgrad::detail {

/// Visits a log's events, up to the first that is truncated or damaged. An unreadable log has none.
void for_each_event(const std::filesystem::path& log, const std::function<void(const proto::Event&)>& visit);

/// The logs that a folder held when a writer began. They are read newest first, and only as far as a tag needs.
class EarlierLogs {
 public:
  explicit EarlierLogs(const std::filesystem::path& folder);

  /// True if the logs have this tag at a later step, or at this step and an earlier one.
  bool have_passed(const std::string& tag, std::int64_t step);

 private:
  struct Steps {
    std::int64_t first, last;
  };

  void read_newest_unread();

  std::vector<std::filesystem::path> unread_;  // Oldest first.
  std::unordered_map<std::string, Steps> steps_;
  std::int64_t purged_from_ = INT64_MAX;  // Newer logs purged the unread ones from this step on.
};

}  // namespace symgrad::detail
