#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace symgrad::detail {

/// Memory that is in use from time `birth` to time `death`, both included.
struct MemoryBlock {
  int pool;
  std::int64_t bytes;
  int birth;
  int death;
  std::int64_t offset = 0;
};

/// Gives blocks offsets within their pools, so that those alive at one time do not overlap.
/// It keeps its own lists between calls, so planning again allocates nothing.
class MemoryPlanner {
 public:
  /// Sets each block's offset, and `pool_bytes[p]` to the size of pool `p`.
  void plan(std::span<MemoryBlock> blocks, std::span<std::int64_t> pool_bytes);

 private:
  struct Gap {
    std::int64_t offset;
    std::int64_t bytes;
  };

  std::int64_t take(std::int64_t bytes, std::int64_t& pool_end);
  void give_back(Gap gap);

  std::vector<MemoryBlock*> by_birth_;
  std::vector<const MemoryBlock*> alive_;  // A heap, with the first to die on top.
  std::vector<Gap> gaps_;                  // By offset.
};

}  // namespace symgrad::detail
