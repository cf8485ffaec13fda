#include "event_log.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <chrono>

#include "../../autodiff/io/messages/binary_proto.hpp"

namespace symgrad::detail {
namespace {

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

template <class Integer>
std::string little_endian(Integer number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string record_of(const proto::Event& event) {
  const std::string payload = to_binary_proto(event);
  const std::string length = little_endian<std::uint64_t>(payload.size());
  return length + little_endian(masked_crc32c(length)) + payload + little_endian(masked_crc32c(payload));
}

}  // namespace

std::uint32_t masked_crc32c(std::string_view bytes) {
  static constexpr std::array<std::uint32_t, 256> remainders = [] {
    std::array<std::uint32_t, 256> table = {};
    for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) table[byte] = (table[byte] >> 1) ^ (table[byte] % 2 * 0x82F63B78);
    }
    return table;
  }();
  std::uint32_t crc = 0xFFFFFFFF;
  for (const char byte : bytes) crc = remainders[(crc ^ static_cast<std::uint8_t>(byte)) & 0xFF] ^ (crc >> 8);
  return std::rotr(~crc, 15) + 0xA282EAD8;
}

// TensorBoard reads a folder's files in the order of their names, so those start with the time.
EventLog::EventLog(const std::filesystem::path& folder) : earlier_(std::in_place, folder) {
  static std::atomic<int> count = 0;
  make_folder(folder);
  do {
    path_ = folder / fmt::format("events.out.tfevents.{:.6f}.{}.{}", seconds_since_1970(), getpid(), count++);
    descriptor_.reset(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  } while (descriptor_.get() < 0 && errno == EEXIST);
  if (descriptor_.get() < 0) throw_file_error(path_, "write", errno);
  proto::Event first;
  first.set_file_version("brain.Event:2");
  append(std::move(first));
}

// TensorBoard purges old steps at each START event but the first, so two are written. The purge also drops this log's
// own events from that step on, so those are written again.
std::string EventLog::restart_records(std::int64_t step) const {
  proto::Event start;
  start.set_step(step);
  start.mutable_session_log()->set_status(proto::SessionLog::START);
  start.set_wall_time(seconds_since_1970());
  std::string records = record_of(start) + record_of(start);
  for_each_event(path_, [&](const proto::Event& own) {
    if (own.has_summary() && own.step() >= step) records += record_of(own);
  });
  return records;
}

void EventLog::append(proto::Event event) {
  event.set_wall_time(seconds_since_1970());
  std::string record = record_of(event);
  const std::lock_guard lock(mutex_);
  const auto goes_back = [&](const proto::Summary::Value& v) { return earlier_->have_passed(v.tag(), event.step()); };
  const bool restarts = earlier_ && std::ranges::any_of(event.summary().value(), goes_back);
  if (restarts) record.insert(0, restart_records(event.step()));
  try {
    write_at(descriptor_, path_, size_, record);
  } catch (...) {
    // Half a record would hide all that follow it.
    [[maybe_unused]] const int ignored = ftruncate(descriptor_.get(), size_);
    throw;
  }
  size_ += std::ssize(record);
  if (restarts) earlier_.reset();
}

}  // namespace symgrad::detail
