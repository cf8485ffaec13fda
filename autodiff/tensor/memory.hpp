#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace symgrad::detail {

/// Every block starts on a cache line.
inline constexpr std::int64_t alignment = 64;

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

/// The room for an array that others follow. Arrays that are a multiple of a page apart compete for the same cache
/// sets, so such sizes get a few more cache lines.
constexpr std::int64_t padded_size(std::int64_t bytes) {
  constexpr std::int64_t page = 4096;
  bytes = round_up(bytes, alignment);
  return bytes > 0 && bytes % page == 0 ? bytes + 3 * alignment : bytes;
}

using Memory = std::shared_ptr<std::byte>;

/// Uninitialized memory that will be used in full; large blocks get huge pages. Throws ResourceExhausted.
Memory allocate(std::int64_t bytes);

/// Zeros whose pages cost nothing until they are written. Throws ResourceExhausted.
Memory allocate_zeros(std::int64_t bytes);

/// Uninitialized memory that will be used from its start on, and costs only as far as it is. Throws ResourceExhausted.
Memory allocate_growing(std::int64_t bytes);

/// A running total of the bytes that this thread has kept for later runs. Its growth during a run is charged to that
/// run's plan.
std::int64_t& retained_bytes();

/// Memory that is kept between runs and only grows.
class Arena {
 public:
  /// Makes room for `bytes`. The contents are lost if it has to grow.
  std::byte* reserve(std::int64_t bytes) {
    if (bytes > capacity_) grow(bytes);
    return memory_.get();
  }
  std::byte* data() const { return memory_.get(); }
  std::int64_t capacity() const { return capacity_; }

 private:
  void grow(std::int64_t bytes);
  Memory memory_;
  std::int64_t capacity_ = 0;
};

}  // namespace symgrad::detail
