#pragma once

#include <algorithm>
#include <initializer_list>

namespace symgrad::detail {

[[noreturn]] void throw_too_many_axes(int limit);

/// A list with one entry per axis, held without allocation.
template <class T, int Capacity>
class InlineVector {
 public:
  InlineVector() = default;
  InlineVector(std::initializer_list<T> items) : InlineVector(items.begin(), items.end()) {}
  template <class Iterator>
  InlineVector(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(*first);
  }
  static InlineVector filled(int count, T item) {
    InlineVector result;
    for (int i = 0; i < count; ++i) result.push_back(item);
    return result;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }
  T& operator[](int i) { return items_[i]; }
  const T& operator[](int i) const { return items_[i]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }

  void push_back(T item) {
    if (size_ == Capacity) throw_too_many_axes(Capacity);
    items_[size_++] = item;
  }
  void pop_back() { --size_; }
  void insert(int position, T item) {
    push_back(item);
    for (int i = size_ - 1; i > position; --i) items_[i] = items_[i - 1];
    items_[position] = item;
  }
  void erase(int position) {
    for (int i = position + 1; i < size_; ++i) items_[i - 1] = items_[i];
    --size_;
  }
  /// Adds the entries of `other` from position `first` on.
  void append(const InlineVector& other, int first = 0) {
    for (int i = first; i < other.size(); ++i) push_back(other[i]);
  }

  bool operator==(const InlineVector& other) const {
    if (size_ != other.size_) return false;
    for (int i = 0; i < size_; ++i) {
      if (!(items_[i] == other.items_[i])) return false;
    }
    return true;
  }

 private:
  T items_[Capacity] = {};
  int size_ = 0;
};

}  // namespace symgrad::detail
