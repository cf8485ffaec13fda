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
  Notes& notes(int slot) { return notes_[slot]; }

  /// Makes `slot` read or write memory directly.
  void point(int slot, const std::byte* data) { slots_[slot] = {const_cast<std::byte*>(data), -1}; }

  /// Makes an input repeat one element of `size` bytes.
  void repeat(int input, const std::byte* element, std::int64_t size) {
    const std::uint64_t word = size == 8   ? read<std::uint64_t>(element)
                               : size == 4 ? read<std::uint32_t>(element) * std::uint64_t{0x100000001}
                                           : read<std::uint8_t>(element) * std::uint64_t{0x101010101010101};
    std::byte* to = register_of(input);
#pragma GCC unroll 32
    for (std::int64_t at = 0; at < most_chain_block_bytes; at += 8) std::memcpy(to + at, &word, 8);
    slots_[input] = {to, 0};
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
  template <class T>
  static T read(const std::byte* element) {
    T value;
    std::memcpy(&value, element, sizeof(T));
    return value;
  }

  const MapProgram& program_;
  std::byte* registers_;
  MapSlot* slots_;
  Notes* notes_;
};

}  // namespace symgrad::detail
