#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

namespace symgrad::detail {

/// Lets a run change rows of a dense variable before its commit. It keeps their old contents, so that the run can be
/// rolled back, and so that others meanwhile read the old value.
class UndoLog {
 public:
  /// Nobody may be reading the variable. Its memory must stay in place until `keep` or `undo`.
  void open(std::byte* data);
  bool is_open() const { return is_open_; }

  /// Saves the rows `row_at(0)` to `row_at(count - 1)`, of `row_bytes` each, and then calls `change()`. Only the saving
  /// may throw.
  template <class RowAt, class Change>
  void change_rows(std::int64_t count, std::int64_t row_bytes, const RowAt& row_at, const Change& change) {
    const std::lock_guard lock(mutex_);
    for (std::int64_t i = 0; i < count; ++i) save(row_at(i) * row_bytes, row_bytes);
    change();
  }

  /// Copies `bytes` from `offset` on, as they were when the log was opened.
  void read_old(std::int64_t offset, std::int64_t bytes, std::byte* to) const;

  /// Both close the log. For `keep`, nobody may be reading the variable.
  void keep();
  void undo();

 private:
  struct Saved {
    std::int64_t offset, bytes;  // In the variable.
    std::int64_t place;          // In `saved_bytes_`.
  };

  void save(std::int64_t offset, std::int64_t bytes);
  void restore(std::int64_t offset, std::int64_t bytes, std::byte* to) const;
  void close();

  mutable std::mutex mutex_;  // Guards the log and the variable's rows.
  std::atomic<bool> is_open_ = false;
  std::byte* data_ = nullptr;
  std::vector<Saved> saved_rows_;
  std::vector<std::byte> saved_bytes_;
};

}  // namespace symgrad::detail
