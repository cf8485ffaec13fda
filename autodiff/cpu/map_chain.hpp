// A chain runs several cheap elementwise ops on one block of vectors, which stays in the processor's registers while
// each op jumps to the next. Separate loops would spend most of their time on loads and stores.
#pragma once

#include <cstdint>

#include "map_instruction.hpp"

namespace symgrad::detail {

/// No instruction set has a larger block. A scalar's slot holds this many bytes of copies.
inline constexpr std::int64_t most_chain_block_bytes = 256;

/// Its real type depends on the dtype and the instruction set.
using ChainStep = void (*)();

/// It names a slot by its offset in bytes, which spares each step some arithmetic.
struct ChainLink {
  static constexpr int none = -1;
  static constexpr int offset_of(int slot) { return slot * static_cast<int>(sizeof(MapSlot)); }

  ChainStep step;
  int load = none;   // The slot that replaces the block before the op, unless the last op's result serves.
  int other = none;  // The slot of the op's other operand.
  int store = none;  // The slot that gets the result, if more than the next op reads it.
};

/// What is common to the chains of one dtype.
struct ChainRunner {
  std::int64_t block;  // In elements.
  ChainStep stop;      // For the link after the last op.
  /// Covers the elements from `first` up to `last`, which are a whole number of blocks. `streams` has a bit for
  /// each slot whose memory should be asked for ahead.
  void (*run)(const ChainLink* links, const MapSlot* slots, std::int64_t first, std::int64_t last,
              std::uint64_t streams);
};

/// One op for one dtype.
struct ChainSteps {
  const ChainRunner* runner;
  ChainStep with_block_as[2];  // By the operand that the block is.
};

}  // namespace symgrad::detail
