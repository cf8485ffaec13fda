#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "../tensor/memory.hpp"
#include "../tensor/tensor.hpp"
#include "undo_log.hpp"

namespace symgrad::detail {

/// The value of one variable in one Session.
///
/// It is dense or packed. Packed is the rows that were touched, an index to them, and one background element of which
/// all other rows are made. A variable that starts as one number everywhere starts packed, and so takes no memory.
class VariableStorage {
 public:
  VariableStorage(DType dtype, const Shape& shape);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  /// Along axis 0. A scalar is one row.
  std::int64_t rows() const { return rows_; }
  std::int64_t row_bytes() const { return row_bytes_; }

  bool is_initialized() const { return is_initialized_; }
  void mark_initialized() { is_initialized_ = true; }
  bool is_packed() const { return dense_ == nullptr; }

  /// These two initialize the variable, and cannot fail. A tensor must own its elements, which are then shared.
  void fill(const std::byte* element);
  void adopt(const Tensor& value);

  /// These two leave the value as it is. With `lazily`, zeros cost nothing until they are written.
  void make_dense(bool lazily);
  /// For dense storage: ends any sharing with a tensor that was read or adopted.
  void make_writable();
  /// Null if it is packed.
  std::byte* data() const { return dense_.get(); }

  /// For dense, writable storage that nobody reads: lets a run change rows before its commit.
  void open_undo_log();
  /// Null unless it is open. While it is, `data` is only for that run, and the reads below give the old value.
  UndoLog* undo_log() const { return undo_log_ != nullptr && undo_log_->is_open() ? undo_log_.get() : nullptr; }

  /// A value that later writes do not change. A dense one is shared until then.
  Tensor read() const;
  /// Copies `count` rows from row `first` on.
  void read_rows(std::int64_t first, std::int64_t count, std::byte* to) const;
  /// For dense storage: copies `bytes` from `offset` on.
  void read_bytes(std::int64_t offset, std::int64_t bytes, std::byte* to) const;

  // The rest is for packed storage.

  std::byte* background() { return background_.data(); }
  const std::byte* background() const { return background_.data(); }
  /// Makes room for every row, so that `touch` cannot fail. It may leave a table of over 2^32 rows dense instead.
  void reserve_rows();
  /// The stored row, or null.
  std::byte* find(std::int64_t row) const {
    const std::uint32_t place = index_ != nullptr ? index()[row] : 0;
    return place == 0 ? nullptr : stored_row(place - 1);
  }
  /// The stored row, which starts as the background if it is new.
  std::byte* touch(std::int64_t row);
  /// Stored rows are numbered in the order in which they were first touched.
  std::int64_t stored_rows() const { return stored_; }
  std::byte* stored_row(std::int64_t place) const { return packed_rows_.get() + place * row_bytes_; }
  /// For each stored row, which row of the variable it is.
  const std::uint32_t* row_ids() const { return reinterpret_cast<const std::uint32_t*>(row_ids_.get()); }
  /// One entry per row: its place among the stored rows, counted from 1, or 0.
  const std::uint32_t* index() const { return reinterpret_cast<const std::uint32_t*>(index_.get()); }

 private:
  Memory expand(bool lazily) const;
  void fill_with_background(std::byte* to, std::int64_t rows) const;
  void drop_packed_rows();

  DType dtype_;
  Shape shape_;
  std::int64_t rows_;
  std::int64_t row_bytes_;
  bool is_initialized_ = false;
  Memory dense_;
  mutable bool may_be_shared_ = false;  // A tensor may share `dense_`. Readers set this atomically.
  alignas(8) std::array<std::byte, 8> background_ = {};
  Memory index_;
  Memory row_ids_;
  Memory packed_rows_;
  std::int64_t stored_ = 0;
  std::unique_ptr<UndoLog> undo_log_;
};

}  // namespace symgrad::detail
