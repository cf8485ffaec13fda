#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

namespace symgrad::detail {

/// Lets a run change rows of a dense variable before its commit. It keeps their old contents, so that the run can be
/// taken back, and so that others meanwhile read the old value.
class UndoLog {
 public:
  /// Nobody may be reading the variable. Its memory must stay in place until `keep` or `undo`.
  void open(std::byte* rows, std::int64_t row_bytes);
  bool is_open() const { return is_open_; }

  /// Saves the rows `row_at(0)` to `row_at(count - 1)`, and then calls `change()`. Only the saving may throw.
  template <class RowAt, class Change>
  void change_rows(std::int64_t count, const RowAt& row_at, const Change& change) {
    const std::lock_guard lock(mutex_);
    reserve(count);
    for (std::int64_t i = 0; i < count; ++i) save(row_at(i));
    change();
  }

  /// Copies `bytes` from `offset` on, as they were when the log was opened.
  void read_old(std::int64_t offset, std::int64_t bytes, std::byte* to) const;

  /// Both close the log. For `keep`, nobody may be reading the variable.
  void keep();
  void undo();

 private:
  void reserve(std::int64_t more_rows);
  void save(std::int64_t row);
  void restore(std::int64_t offset, std::int64_t bytes, std::byte* to) const;
  void close();

  mutable std::mutex mutex_;  // Over the log and the variable's rows.
  std::atomic<bool> is_open_ = false;
  std::byte* rows_ = nullptr;
  std::int64_t row_bytes_ = 0;
  std::vector<std::int64_t> saved_rows_;
  std::vector<std::byte> saved_bytes_;
};

}  // namespace symgrad::detail
