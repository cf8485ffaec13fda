#pragma once

#include <cstring>
#include <utility>

#include "map_program.hpp"

namespace symgrad::detail {

/// The slots and registers of a program on one thread.
class MapMachine {
 public:
  /// What a caller may remember about a slot.
  struct Notes {
    const std::byte* array;
    const std::byte* source;  // What it last put in the register. Null at first.
  };

  static std::int64_t scratch_bytes(const MapProgram& program) {
    return program.slots * static_cast<std::int64_t>(MapProgram::register_bytes + sizeof(MapSlot) + sizeof(Notes));
  }

  MapMachine(const MapProgram& program, std::byte* scratch)
      : program_(program),
        registers_(scratch),
        slots_(reinterpret_cast<MapSlot*>(register_of(program.slots))),
        notes_(reinterpret_cast<Notes*>(slots_ + program.slots)) {
    for (int slot = 0, slots = program.slots; slot < slots; ++slot) {
      point(slot, register_of(slot));
      notes_[slot].source = nullptr;
    }
  }

  std::byte* register_of(int slot) const { return registers_ + slot * MapProgram::register_bytes; }
  const MapSlot* slots() const { return slots_; }
  Notes& notes(int slot) { return notes_[slot]; }

  /// Makes `slot` read or write memory directly.
  void point(int slot, const std::byte* data) { slots_[slot] = {const_cast<std::byte*>(data), -1}; }

  /// Makes an input repeat a pattern, such as one element. Its `bytes` must be a power of two.
  void repeat(int input, const std::byte* pattern, std::int64_t bytes) {
    if (bytes < most_chain_block_bytes) {
      program_.repeat(register_of(input), pattern, bytes);
      pattern = register_of(input);
    }
    slots_[input] = {const_cast<std::byte*>(pattern), bytes - 1};
  }

  /// Makes an input read `count` elements of `size` bytes. If loops would run past them, it reads a copy.
  void load(int input, const std::byte* data, std::int64_t count, std::int64_t size) {
    if (count % map_lanes == 0) return point(input, data);
    std::memcpy(register_of(input), data, count * size);
    pad(input, count, size);
    point(input, register_of(input));
  }

  /// Clears an input's register from `count` up to a multiple of `map_lanes`, so that no result depends on old data.
  void pad(int input, std::int64_t count, std::int64_t size) const {
    std::memset(register_of(input) + count * size, 0, (-count & (map_lanes - 1)) * size);
  }

  /// Runs on `count` elements, rounded up to a multiple of `map_lanes`. `streams` is as for a `ChainRunner`.
  void run(std::int64_t count, std::uint64_t streams = 0) const {
    count = (count + map_lanes - 1) & -map_lanes;
    for (const MapProgram::Part& part : program_.parts) {
      const std::int64_t looped = part.runner != nullptr ? count & (part.runner->block - 1) : count;
      for (int i = part.first; looped > 0 && i < part.last; ++i) {
        program_.instructions[i].loop(program_.instructions[i], slots_, looped);
      }
      if (looped < count)
        part.runner->run(&program_.links[part.first_link], slots_, looped, count, std::exchange(streams, 0));
    }
  }

 private:
  const MapProgram& program_;
  std::byte* registers_;
  MapSlot* slots_;
  Notes* notes_;
};

}  // namespace symgrad::detail
