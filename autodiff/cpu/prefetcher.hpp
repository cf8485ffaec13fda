#pragma once

#include <algorithm>
#include <cstdint>

#include "../tensor/memory.hpp"
#include "block_copy.hpp"

namespace symgrad::detail {

/// Prefetches a block of a matrix a few cache lines at a time, while an earlier block is worked on.
class Prefetcher {
 public:
  Prefetcher() = default;
  /// The whole block has been prefetched after about `steps` calls of `step`.
  template <class T>
  Prefetcher(const T* first, const Block& block, std::int64_t steps) : run_(reinterpret_cast<const char*>(first)) {
    const bool by_rows = block.from_column == 1;
    runs_ = by_rows ? block.rows : block.columns;
    run_bytes_ = (by_rows ? block.columns : block.rows) * std::int64_t{sizeof(T)};
    stride_ = (by_rows ? block.from_row : block.from_column) * std::int64_t{sizeof(T)};
    bursts_per_step_ = std::min(ceil_div(runs_ * ceil_div(run_bytes_, burst * line), steps), most_bursts_per_step);
    if (run_bytes_ <= 0 || (!by_rows && block.from_row != 1)) runs_ = 0;
  }

  template <bool ToWrite = false>
  void step() {
    for (std::int64_t i = 0; i < bursts_per_step_ && runs_ > 0; ++i) {
      for (int j = 0; j < burst; ++j) __builtin_prefetch(run_ + offset_ + j * line, ToWrite, 2);
      offset_ += burst * line;
      if (offset_ < run_bytes_) continue;
      offset_ = 0;
      run_ += stride_;
      --runs_;
    }
  }

 private:
  static constexpr std::int64_t line = 64;
  static constexpr std::int64_t burst = 4;
  static constexpr std::int64_t most_bursts_per_step = 6;  // More would fill the miss buffers, and stall.

  const char* run_ = nullptr;
  std::int64_t runs_ = 0, run_bytes_ = 0, stride_ = 0, bursts_per_step_ = 0;
  std::int64_t offset_ = 0;
};

}  // namespace symgrad::detail
