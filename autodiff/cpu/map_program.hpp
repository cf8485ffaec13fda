#pragma once

#include <span>
#include <vector>

#include "../tensor/dtype.hpp"
#include "block_copy.hpp"
#include "map_chain.hpp"

namespace symgrad::detail {

/// A chain of elementwise ops that runs tile by tile, so that its intermediate values stay in the first cache.
///
/// Slots are numbered inputs first, then outputs, then temporaries. Each has a register, one tile long, in scratch.
struct MapProgram {
  static constexpr std::int64_t register_bytes = 4096;

  /// One instruction, or several that form a chain.
  struct Part {
    int first, last;
    const ChainRunner* runner = nullptr;
    int first_link = 0;
  };

  std::vector<MapInstruction> instructions;
  std::vector<ChainLink> links;
  std::vector<Part> parts;
  std::vector<DType> inputs;
  std::vector<DType> outputs;
  RepeatPattern repeat = nullptr;
  int slots = 0;
  std::int64_t tile = 0;  // In elements.
  double cost = 0;        // Roughly, in nanoseconds per element.

  int output_slot(int output) const { return static_cast<int>(inputs.size()) + output; }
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
  };

  int add_copy(int value);
  std::vector<int> last_reads() const;
  void form_chains(MapProgram& program) const;

  std::vector<Value> values_;
  int inputs_ = 0;
};

}  // namespace symgrad::detail
