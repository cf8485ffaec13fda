#pragma once

#include <memory>
#include <utility>

namespace symgrad::detail {

/// Throws FailedPrecondition.
[[noreturn]] void throw_moved_from();

/// The pointer from a handle to what its copies share. Following it after a move is an error, not a crash.
template <class T>
class SharedState {
 public:
  SharedState(std::shared_ptr<T> pointer = nullptr) : pointer_(std::move(pointer)) {}

  const std::shared_ptr<T>& share() const {
    if (pointer_ == nullptr) throw_moved_from();
    return pointer_;
  }
  T& operator*() const { return *share(); }
  T* operator->() const { return share().get(); }
  bool operator==(const SharedState&) const = default;

 private:
  std::shared_ptr<T> pointer_;
};

}  // namespace symgrad::detail
