#pragma once

#include <memory_resource>
#include <vector>

namespace symgrad::detail {

inline std::pmr::memory_resource& list_memory() {
  constexpr std::size_t largest_kept_bytes = 64 << 10;
  thread_local std::pmr::unsynchronized_pool_resource pool({0, largest_kept_bytes}, std::pmr::new_delete_resource());
  return pool;
}

template <class T>
struct ListAllocator {
  using value_type = T;

  ListAllocator() = default;
  template <class Other>
  ListAllocator(ListAllocator<Other> /*other*/) {}

  T* allocate(std::size_t count) { return static_cast<T*>(list_memory().allocate(count * sizeof(T), alignof(T))); }
  void deallocate(T* items, std::size_t count) { list_memory().deallocate(items, count * sizeof(T), alignof(T)); }
  bool operator==(const ListAllocator&) const = default;
};

/// A vector for building a kernel, which happens again within a step when extents change. Its memory comes from a pool
/// that the thread keeps, so it must not outlive the call that made it.
template <class T>
using List = std::vector<T, ListAllocator<T>>;

}  // namespace symgrad::detail
