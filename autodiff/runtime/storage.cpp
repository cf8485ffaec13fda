#include "storage.hpp"

#include <atomic>
#include <cstring>
#include <limits>

#include "../cpu/block_copy.hpp"
#include "../cpu/dispatch.hpp"

namespace symgrad::detail {

VariableStorage::VariableStorage(DType dtype, const Shape& shape)
    : dtype_(dtype),
      shape_(shape),
      rows_(shape.rank() == 0 ? 1 : shape[0]),
      row_bytes_(product(shape, 1, shape.rank()) * size_of(dtype)) {}

void VariableStorage::drop_packed_rows() {
  index_ = row_ids_ = packed_rows_ = nullptr;
  stored_ = 0;
}

void VariableStorage::fill(const std::byte* element) {
  background_ = {};
  std::memcpy(background_.data(), element, size_of(dtype_));
  dense_ = nullptr;
  drop_packed_rows();
  is_initialized_ = true;
}

void VariableStorage::adopt(const Tensor& value) {
  dense_ = TensorAccess::memory(value);
  may_be_shared_ = true;
  drop_packed_rows();
  is_initialized_ = true;
}

void VariableStorage::fill_with_background(std::byte* to, std::int64_t rows) const {
  const std::int64_t count = rows * row_bytes_ / size_of(dtype_);
  kernels<CopyKernels>().for_size(size_of(dtype_))(to, background(), {1, count, 0, 0, 0});
}

Memory VariableStorage::expand(bool lazily) const {
  const bool stays_untouched = lazily && background_ == decltype(background_){};
  Memory memory = stays_untouched ? allocate_zeros(rows_ * row_bytes_) : allocate(rows_ * row_bytes_);
  if (!stays_untouched) fill_with_background(memory.get(), rows_);
  for (std::int64_t place = 0; place < stored_; ++place) {
    std::memcpy(memory.get() + row_ids()[place] * row_bytes_, stored_row(place), row_bytes_);
  }
  return memory;
}

void VariableStorage::make_dense(bool lazily) {
  if (!is_packed()) return;
  dense_ = expand(lazily);
  drop_packed_rows();
}

void VariableStorage::make_writable() {
  if (!may_be_shared_) return;
  // Dropping a reference, unlike reading the count, orders our writes after the reads of threads that dropped theirs.
  Memory own = dense_;
  if (own.use_count() > 2) {
    own = allocate(rows_ * row_bytes_);
    std::memcpy(own.get(), dense_.get(), rows_ * row_bytes_);
  }
  dense_ = std::move(own);
  may_be_shared_ = false;
}

void VariableStorage::open_undo_log() {
  if (undo_log_ == nullptr) undo_log_ = std::make_unique<UndoLog>();
  undo_log_->open(data());
}

void VariableStorage::read_bytes(std::int64_t offset, std::int64_t bytes, std::byte* to) const {
  if (const UndoLog* log = undo_log()) return log->read_old(offset, bytes, to);
  std::memcpy(to, data() + offset, bytes);
}

Tensor VariableStorage::read() const {
  if (undo_log() != nullptr) {
    Tensor copy = allocate_tensor(dtype_, shape_);
    read_rows(0, rows_, bytes_of(copy));
    return copy;
  }
  std::atomic_ref(may_be_shared_).store(true, std::memory_order_relaxed);
  return TensorAccess::adopt(dtype_, shape_, is_packed() ? expand(true) : dense_);
}

void VariableStorage::read_rows(std::int64_t first, std::int64_t count, std::byte* to) const {
  if (!is_packed()) return read_bytes(first * row_bytes_, count * row_bytes_, to);
  fill_with_background(to, count);
  for (std::int64_t i = 0; stored_ > 0 && i < count; ++i) {
    if (const std::byte* row = find(first + i)) std::memcpy(to + i * row_bytes_, row, row_bytes_);
  }
}

void VariableStorage::reserve_rows() {
  if (!is_packed() || index_ != nullptr) return;
  if (rows_ >= std::numeric_limits<std::uint32_t>::max()) {
    make_dense(true);
    return;
  }
  constexpr std::int64_t entry_bytes = sizeof(std::uint32_t);
  packed_rows_ = allocate_growing(rows_ * row_bytes_);
  row_ids_ = allocate_zeros(rows_ * entry_bytes);
  index_ = allocate_zeros(rows_ * entry_bytes);
}

std::byte* VariableStorage::touch(std::int64_t row) {
  if (std::byte* stored = find(row)) return stored;
  fill_with_background(stored_row(stored_), 1);
  reinterpret_cast<std::uint32_t*>(row_ids_.get())[stored_++] = static_cast<std::uint32_t>(row);
  reinterpret_cast<std::uint32_t*>(index_.get())[row] = static_cast<std::uint32_t>(stored_);
  return stored_row(stored_ - 1);
}

}  // namespace symgrad::detail
