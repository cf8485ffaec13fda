// A chain runs several cheap elementwise ops on one block of vectors, which stays in the processor's registers while
// each op jumps to the next. Separate loops would spend most of their time on loads and stores.
#pragma once

#include <array>
#include <cstdint>

#include "map_instruction.hpp"

namespace symgrad::detail {

/// No instruction set has a larger block. A slot that repeats holds at least this many bytes.
inline constexpr std::int64_t most_chain_block_bytes = 256;

/// Its real type depends on the dtype and the instruction set.
using ChainStep = void (*)();

/// It names a slot by its offset in bytes, which spares each step some arithmetic.
struct ChainLink {
  static constexpr int offset_of(int slot) { return slot * static_cast<int>(sizeof(MapSlot)); }

  ChainStep step;
  int in[2] = {};
  int out = 0;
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
  /// Which operand is the result of the op before, if any. The others come from their slots.
  enum Held { first, second, neither };

  const ChainRunner* runner;
  std::array<ChainStep, 2> variants[3];  // By what is held, and by whether the result is stored.
};

}  // namespace symgrad::detail
