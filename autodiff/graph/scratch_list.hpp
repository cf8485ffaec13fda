#pragma once

#include <algorithm>
#include <deque>
#include <span>
#include <utility>
#include <vector>

namespace symgrad::detail {

/// A list for a shape rule, which runs again within a step and so must not allocate. It borrows memory that the thread
/// keeps, so the items start as an earlier borrower left them: assign each before reading it.
template <class T>
class ScratchList {
 public:
  explicit ScratchList(std::size_t size) : size_(size) {
    thread_local std::deque<Store> stores;
    const auto idle = std::ranges::find(stores, false, &Store::is_lent);
    store_ = idle != stores.end() ? &*idle : &stores.emplace_back();
    if (store_->items.size() < size) store_->items.resize(size);
    store_->is_lent = true;
  }
  ScratchList(ScratchList&& other) noexcept : store_(std::exchange(other.store_, nullptr)), size_(other.size_) {}
  ~ScratchList() {
    if (store_ != nullptr) store_->is_lent = false;
  }

  T* begin() const { return store_->items.data(); }
  T* end() const { return begin() + size_; }
  T& operator[](std::size_t i) const { return begin()[i]; }

 private:
  struct Store {
    std::vector<T> items;
    bool is_lent = false;
  };
  Store* store_;
  std::size_t size_;
};

}  // namespace symgrad::detail
