#include "earlier_logs.hpp"

#include <algorithm>
#include <cstring>

#include "../../autodiff/io/file.hpp"
#include "../../autodiff/io/messages/binary_proto.hpp"
#include "../../autodiff/tensor/error.hpp"
#include "event_log.hpp"

namespace symgrad::detail {
namespace {

// Moves `offset` past the record. False if there is no whole one.
bool read_next_event(const InputFile& file, std::int64_t& offset, proto::Event& event) {
  constexpr std::int64_t length_bytes = 8;
  constexpr std::int64_t checksum_bytes = 4;
  constexpr std::int64_t head_bytes = length_bytes + checksum_bytes;
  if (head_bytes > file.size() - offset) return false;
  const std::string head = file.read(offset, head_bytes);
  std::int64_t length = 0;
  std::uint32_t checksum = 0;
  std::memcpy(&length, head.data(), length_bytes);
  std::memcpy(&checksum, head.data() + length_bytes, checksum_bytes);
  if (checksum != masked_crc32c(head.substr(0, length_bytes))) return false;
  if (length < 0 || length > file.size() - offset - head_bytes - checksum_bytes) return false;
  const std::string payload = file.read(offset + head_bytes, length);
  offset += head_bytes + length + checksum_bytes;
  return parse_binary_proto(payload, event);
}

bool is_session_start(const proto::Event& event) { return event.session_log().status() == proto::SessionLog::START; }

}  // namespace

void for_each_event(const std::filesystem::path& log, const std::function<void(const proto::Event&)>& visit) try {
  const InputFile file(log);
  proto::Event event;
  for (std::int64_t offset = 0; read_next_event(file, offset, event);) visit(event);
} catch (const Error&) {
  return;  // Another job's log must not stop this one.
}

EarlierLogs::EarlierLogs(const std::filesystem::path& folder) {
  for (const std::string& name : list_folder(folder).names) {
    if (name.find("tfevents") != std::string::npos) unread_.push_back(folder / name);
  }
  std::ranges::sort(unread_);
}

bool EarlierLogs::have_passed(const std::string& tag, std::int64_t step) {
  while (!steps_.contains(tag) && !unread_.empty()) read_newest_unread();
  const auto found = steps_.find(tag);
  if (found == steps_.end()) return false;
  const auto [first, last] = found->second;
  return step < last || (step == last && first < last);
}

void EarlierLogs::read_newest_unread() {
  std::unordered_map<std::string, Steps> logged;
  const auto purge = [&](std::int64_t from) {
    std::erase_if(logged, [&](const auto& entry) { return entry.second.first >= from; });
    for (auto& [tag, steps] : logged) steps.last = std::min(steps.last, from - 1);
  };
  const std::int64_t purged_later = purged_from_;
  for_each_event(unread_.back(), [&](const proto::Event& event) {
    if (is_session_start(event)) {
      purge(event.step());
      purged_from_ = std::min<std::int64_t>(purged_from_, event.step());
    }
    for (const proto::Summary::Value& value : event.summary().value()) {
      Steps& steps = logged.try_emplace(value.tag(), Steps{event.step(), event.step()}).first->second;
      steps = {std::min<std::int64_t>(steps.first, event.step()), std::max<std::int64_t>(steps.last, event.step())};
    }
  });
  unread_.pop_back();
  purge(purged_later);
  steps_.merge(logged);
}

}  // namespace symgrad::detail
