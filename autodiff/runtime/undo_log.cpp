#include "undo_log.hpp"

#include <algorithm>
#include <limits>

namespace symgrad::detail {
namespace {

// A log of up to this size keeps its memory, so that the next run need not allocate.
constexpr std::size_t most_kept_log_bytes = 64 << 10;

}  // namespace

void UndoLog::open(std::byte* rows, std::int64_t row_bytes) {
  rows_ = rows;
  row_bytes_ = row_bytes;
  is_open_ = true;
}

void UndoLog::reserve(std::int64_t more_rows) {
  const std::size_t needed = saved_rows_.size() + more_rows;
  const std::size_t rows = needed > saved_rows_.capacity() ? std::max(needed, 2 * saved_rows_.size()) : needed;
  saved_bytes_.reserve(rows * row_bytes_);
  saved_rows_.reserve(rows);
}

void UndoLog::save(std::int64_t row) {
  saved_rows_.push_back(row);
  saved_bytes_.insert(saved_bytes_.end(), rows_ + row * row_bytes_, rows_ + (row + 1) * row_bytes_);
}

// Latest first, since a row may have been saved more than once.
void UndoLog::restore(std::int64_t offset, std::int64_t bytes, std::byte* to) const {
  for (std::int64_t i = std::ssize(saved_rows_) - 1; i >= 0; --i) {
    const std::int64_t start = saved_rows_[i] * row_bytes_;
    const std::int64_t first = std::max(start, offset);
    const std::int64_t length = std::min(start - offset + row_bytes_, bytes) - (first - offset);
    if (length > 0) std::copy_n(&saved_bytes_[i * row_bytes_ + first - start], length, to + (first - offset));
  }
}

void UndoLog::read_old(std::int64_t offset, std::int64_t bytes, std::byte* to) const {
  const std::lock_guard lock(mutex_);
  std::copy_n(rows_ + offset, bytes, to);
  restore(offset, bytes, to);
}

void UndoLog::keep() {
  const std::lock_guard lock(mutex_);
  close();
}

void UndoLog::undo() {
  const std::lock_guard lock(mutex_);
  restore(0, std::numeric_limits<std::int64_t>::max(), rows_);
  close();
}

void UndoLog::close() {
  saved_rows_.clear();
  saved_bytes_.clear();
  if (saved_bytes_.capacity() > most_kept_log_bytes) {
    saved_rows_ = std::vector<std::int64_t>();
    saved_bytes_ = std::vector<std::byte>();
  }
  is_open_ = false;
}

}  // namespace symgrad::detail
