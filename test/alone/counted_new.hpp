// Replaces operator new, to count allocations and to fail one. Only one source of a program may include this.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>

namespace symgrad::test {

inline constinit std::atomic<std::int64_t> allocations = 0;
/// The number of the allocation that fails, or -1.
inline constinit std::atomic<std::int64_t> failing_allocation = -1;

/// Counts an allocation, and says whether it is to fail.
inline bool next_allocation_fails() { return allocations++ == failing_allocation; }

inline void* counted_allocation(std::size_t bytes, std::align_val_t to) {
  const auto alignment = static_cast<std::size_t>(to);
  void* memory = next_allocation_fails() ? nullptr : std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

}  // namespace symgrad::test

// NOLINTBEGIN(misc-definitions-in-headers): these may not be inline.
void* operator new(std::size_t bytes, std::align_val_t to) { return symgrad::test::counted_allocation(bytes, to); }
void* operator new(std::size_t bytes, std::align_val_t to, const std::nothrow_t&) noexcept try {
  return operator new(bytes, to);
} catch (const std::bad_alloc&) {
  return nullptr;
}
void* operator new(std::size_t bytes) { return operator new(bytes, std::align_val_t{alignof(std::max_align_t)}); }
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept {
  return operator new(bytes, std::align_val_t{alignof(std::max_align_t)}, std::nothrow);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }
// NOLINTEND(misc-definitions-in-headers)
