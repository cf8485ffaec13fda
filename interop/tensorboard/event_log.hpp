#pragma once

#include <symgrad/event.pb.h>

#include <mutex>
#include <optional>

#include "../../autodiff/io/file.hpp"
#include "earlier_logs.hpp"

namespace symgrad::detail {

/// CRC-32C, masked as TensorFlow's records have it.
std::uint32_t masked_crc32c(std::string_view bytes);

/// A new file of TensorBoard's events, which readers may follow while it grows. Any thread may append.
class EventLog {
 public:
  /// Makes the folder if need be.
  explicit EventLog(const std::filesystem::path& folder);
  const std::filesystem::path& path() const { return path_; }

  /// Timestamps the event and writes it, unbuffered. If that fails, the file is unchanged. The first summary at a step
  /// that the earlier logs have passed makes TensorBoard purge them from that step on.
  void append(proto::Event event);

 private:
  std::string restart_records(std::int64_t step) const;

  std::optional<EarlierLogs> earlier_;  // None after a restart.
  std::filesystem::path path_;
  Descriptor descriptor_;
  std::mutex mutex_;
  std::int64_t size_ = 0;
};

}  // namespace symgrad::detail
