#include "undo_log.hpp"

#include <algorithm>
#include <limits>

namespace symgrad::detail {
namespace {

// A log of up to this size keeps its memory, so that the next run need not allocate.
constexpr std::size_t most_kept_log_bytes = 64 << 10;

}  // namespace

void UndoLog::open(std::byte* data) {
  data_ = data;
  is_open_ = true;
}

// A row is listed only once its bytes are stored.
void UndoLog::save(std::int64_t offset, std::int64_t bytes) {
  const std::int64_t place = std::ssize(saved_bytes_);
  saved_bytes_.insert(saved_bytes_.end(), data_ + offset, data_ + offset + bytes);
  saved_rows_.push_back({offset, bytes, place});
}

// Latest first, since a row may have been saved more than once.
void UndoLog::restore(std::int64_t offset, std::int64_t bytes, std::byte* to) const {
  for (auto row = saved_rows_.rbegin(); row != saved_rows_.rend(); ++row) {
    const std::int64_t first = std::max(row->offset, offset);
    const std::int64_t length = std::min(row->offset - offset + row->bytes, bytes) - (first - offset);
    if (length > 0) std::copy_n(&saved_bytes_[row->place + first - row->offset], length, to + (first - offset));
  }
}

void UndoLog::read_old(std::int64_t offset, std::int64_t bytes, std::byte* to) const {
  const std::lock_guard lock(mutex_);
  std::copy_n(data_ + offset, bytes, to);
  restore(offset, bytes, to);
}

void UndoLog::keep() {
  const std::lock_guard lock(mutex_);
  close();
}

void UndoLog::undo() {
  const std::lock_guard lock(mutex_);
  restore(0, std::numeric_limits<std::int64_t>::max(), data_);
  close();
}

void UndoLog::close() {
  saved_rows_.clear();
  saved_bytes_.clear();
  if (saved_bytes_.capacity() > most_kept_log_bytes) {
    saved_rows_ = std::vector<Saved>();
    saved_bytes_ = std::vector<std::byte>();
  }
  is_open_ = false;
}

}  // namespace symgrad::detail
