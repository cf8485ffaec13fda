#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace symgrad::detail {

/// Every block starts on a cache line.
inline constexpr std::int64_t alignment = 64;

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

using Memory = std::shared_ptr<std::byte>;

/// Uninitialized memory that will be used in full; large blocks get huge pages. Throws ResourceExhausted.
Memory allocate(std::int64_t bytes);

/// Zeros whose pages cost nothing until they are written. Throws ResourceExhausted.
Memory allocate_zeros(std::int64_t bytes);

/// Uninitialized memory that will be used from its start on, and costs only as far as it is. Throws ResourceExhausted.
Memory allocate_growing(std::int64_t bytes);

/// How much this thread has set aside for later runs, ever. What it grows by during a run belongs to that run's plan.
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
