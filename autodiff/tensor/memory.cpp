#include "memory.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <new>
#include <utility>

#include "error.hpp"

namespace symgrad::detail {
namespace {

constexpr std::int64_t huge_page = 2 << 20;
constexpr std::int64_t smallest_lazy_block = 64 << 10;

[[noreturn]] void throw_out_of_memory(std::int64_t bytes) {
  throw ResourceExhausted(fmt::format("out of memory: cannot map {} bytes", bytes));
}

Memory map_pages(std::int64_t bytes, int flags, int advice, std::int64_t offset = 0) {
  // One spare huge page lets the block start on a boundary. Pages that are never touched cost nothing.
  const std::size_t length = round_up(offset + bytes, huge_page) + huge_page;
  void* mapping = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  if (mapping == MAP_FAILED) throw_out_of_memory(bytes);
  const auto address = reinterpret_cast<std::int64_t>(mapping);
  std::byte* start = static_cast<std::byte*>(mapping) + (round_up(address, huge_page) - address) + offset;
  madvise(mapping, length, advice);
  // A huge page is resident as a whole, so the last one must not add more than a sixteenth to the block.
  const std::int64_t tail = (offset + bytes) % huge_page;
  if (advice == MADV_HUGEPAGE && tail > 0 && huge_page - tail > bytes / 16) {
    madvise(start + bytes - tail, huge_page, MADV_NOHUGEPAGE);
  }
  return {start, [mapping, length](std::byte*) { munmap(mapping, length); }};
}

// Staggers large blocks. Arrays that all start on a page boundary share cache sets, and suffer from 4K aliasing between
// loads and stores.
std::int64_t next_offset() {
  static std::atomic<unsigned> blocks = 0;
  constexpr unsigned distinct_offsets = 16;
  constexpr std::int64_t step = 4096 + 7 * 256;  // A page, and 7/16 of one, so that they all differ within a page too.
  return blocks++ % distinct_offsets * step;
}

}  // namespace

Memory allocate(std::int64_t bytes) {
  if (bytes >= huge_page) return map_pages(bytes, 0, MADV_HUGEPAGE, next_offset());
  constexpr std::align_val_t aligned{alignment};
  void* block = ::operator new(std::max<std::int64_t>(bytes, 1), aligned, std::nothrow);
  if (block == nullptr) throw_out_of_memory(bytes);
  return {static_cast<std::byte*>(block), [](std::byte* start) { ::operator delete(start, aligned); }};
}

Memory allocate_zeros(std::int64_t bytes) {
  if (bytes >= smallest_lazy_block) return map_pages(bytes, MAP_NORESERVE, MADV_NOHUGEPAGE);
  Memory memory = allocate(bytes);
  std::memset(memory.get(), 0, bytes);
  return memory;
}

Memory allocate_growing(std::int64_t bytes) {
  return bytes >= huge_page ? map_pages(bytes, MAP_NORESERVE, MADV_HUGEPAGE) : allocate(bytes);
}

std::int64_t& retained_bytes() {
  thread_local std::int64_t bytes = 0;
  return bytes;
}

void Arena::grow(std::int64_t bytes) {
  const std::int64_t capacity = bytes + bytes / 4;  // Headroom, so that sizes which creep up settle quickly.
  memory_.reset();
  retained_bytes() -= std::exchange(capacity_, 0);
  memory_ = allocate(capacity);
  capacity_ = capacity;
  retained_bytes() += capacity;
}

}  // namespace symgrad::detail
