#include "plan_memory.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "../tensor/error.hpp"
#include "../tensor/memory.hpp"

namespace symgrad::detail {
namespace {

// Beyond this many gaps the smallest is forgotten, which keeps planning linear in the number of blocks.
constexpr std::size_t most_gaps = 128;

}  // namespace

void MemoryPlanner::plan(std::span<MemoryBlock> blocks, std::span<std::int64_t> pool_bytes) {
  std::ranges::fill(pool_bytes, 0);
  by_birth_.clear();
  for (MemoryBlock& block : blocks) by_birth_.push_back(&block);
  alive_.reserve(blocks.size());
  gaps_.reserve(most_gaps + 1);
  std::ranges::sort(by_birth_, {}, [](MemoryBlock* b) { return std::tuple(b->pool, b->birth, -b->bytes, b); });
  const auto dies_later = [](const MemoryBlock* a, const MemoryBlock* b) { return a->death > b->death; };
  int pool = -1;
  for (MemoryBlock* block : by_birth_) {
    if (std::exchange(pool, block->pool) != block->pool) {
      alive_.clear();
      gaps_.clear();
    }
    while (!alive_.empty() && alive_.front()->death < block->birth) {
      give_back({alive_.front()->offset, padded_size(alive_.front()->bytes)});
      std::ranges::pop_heap(alive_, dies_later);
      alive_.pop_back();
    }
    if (block->bytes == 0) continue;
    block->offset = take(padded_size(block->bytes), pool_bytes[pool]);
    alive_.push_back(block);
    std::ranges::push_heap(alive_, dies_later);
  }
}

std::int64_t MemoryPlanner::take(std::int64_t bytes, std::int64_t& pool_end) {
  auto best = gaps_.end();
  for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
    if (gap->bytes >= bytes && (best == gaps_.end() || gap->bytes < best->bytes)) best = gap;
  }
  if (best != gaps_.end()) {
    const std::int64_t offset = best->offset;
    *best = {offset + bytes, best->bytes - bytes};
    if (best->bytes == 0) gaps_.erase(best);
    return offset;
  }
  if (!gaps_.empty() && gaps_.back().offset + gaps_.back().bytes == pool_end) {
    pool_end = gaps_.back().offset;
    gaps_.pop_back();
  }
  if (pool_end > std::int64_t{1} << 60) throw ResourceExhausted("out of memory: the size of a run's values overflows");
  pool_end += bytes;
  return pool_end - bytes;
}

void MemoryPlanner::give_back(Gap gap) {
  auto next = std::ranges::lower_bound(gaps_, gap.offset, {}, &Gap::offset);
  if (next != gaps_.end() && gap.offset + gap.bytes == next->offset) {
    gap.bytes += next->bytes;
    next = gaps_.erase(next);
  }
  if (next != gaps_.begin() && next[-1].offset + next[-1].bytes == gap.offset) {
    next[-1].bytes += gap.bytes;
    return;
  }
  gaps_.insert(next, gap);
  if (gaps_.size() > most_gaps) gaps_.erase(std::ranges::min_element(gaps_, {}, &Gap::bytes));
}

}  // namespace symgrad::detail
