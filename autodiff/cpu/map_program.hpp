#pragma once

#include <span>
#include <vector>

#include "../tensor/dtype.hpp"
#include "map_instruction.hpp"

namespace symgrad::detail {

/// A chain of elementwise ops that runs tile by tile, so that its intermediate values stay in the first cache.
///
/// Slots are numbered inputs first, then outputs, then temporaries. Each has a register, one tile long, in scratch.
struct MapProgram {
  static constexpr std::int64_t register_bytes = 2048;

  std::vector<MapInstruction> instructions;
  std::vector<DType> inputs;
  std::vector<DType> outputs;
  int slots = 0;
  std::int64_t tile = 0;  // In elements.
  double cost = 0;        // Roughly, in nanoseconds per element.

  int output_slot(int output) const { return static_cast<int>(inputs.size()) + output; }
  std::int64_t scratch_bytes() const;
};

/// Collects ops in dependency order, and gives their values slots.
class MapProgramBuilder {
 public:
  /// These return the number of a value. All inputs come before the first op.
  int add_input(DType dtype);
  int add_op(MapInstruction instruction, std::span<const int> operands, DType dtype);

  /// The first `in_place` outputs may be the same memory as the inputs of the same number.
  MapProgram finish(std::vector<int> outputs, int in_place = 0);

 private:
  struct Value {
    DType dtype;
    MapInstruction instruction = {};  // Its operands are values, until they get slots.
    int arity = 0;
  };

  int add_copy(int value);
  std::vector<int> last_reads() const;

  std::vector<Value> values_;
  int inputs_ = 0;
};

/// The slots and registers of a program on one thread.
class MapMachine {
 public:
  MapMachine(const MapProgram& program, std::byte* scratch);

  std::byte* register_of(int slot) const { return registers_ + slot * MapProgram::register_bytes; }

  /// Makes `slot` read or write memory directly.
  void point(int slot, const std::byte* data) { slots_[slot] = {const_cast<std::byte*>(data), -1}; }
  /// Makes an input repeat one element.
  void repeat(int input, const std::byte* element);
  /// Clears an input's register from `count` up to a multiple of `map_lanes`, so that no result depends on old data.
  void pad(int input, std::int64_t count);
  /// Lets a caller remember what it last put in an input's register. Null at first.
  const std::byte*& source_of(int input) { return sources_[input]; }

  /// Runs on `count` elements, rounded up to a multiple of `map_lanes`.
  void run(std::int64_t count) const {
    count = (count + map_lanes - 1) & -map_lanes;
    for (const MapInstruction& instruction : program_.instructions) instruction.loop(instruction, slots_, count);
  }

 private:
  const MapProgram& program_;
  std::byte* registers_;
  MapSlot* slots_;
  const std::byte** sources_;
};

}  // namespace symgrad::detail
