#pragma once

#include "map_machine.hpp"
#include "tiling.hpp"

namespace symgrad::detail {

/// A map program laid over one shape: strided, broadcast inputs, and row-major outputs.
class MapSweep {
 public:
  /// How one input or output is reached.
  struct Operand {
    /// The first two repeat a pattern: the same one throughout, or one for each tile.
    enum class Access { constant, repeated, in_place, gathered };

    Access access = Access::in_place;
    std::int64_t size = 0, row_bytes = 0, column_bytes = 0;
    std::int64_t pattern_bytes = 0;
  };

  /// `strides` has, for each input, one entry per axis of `shape`. `operands` has room for each input and output. Both
  /// are rewritten, and must outlive the sweep.
  MapSweep(const MapProgram& program, const Shape& shape, std::span<Dims> strides, std::span<Operand> operands);

  std::int64_t tiles() const { return tiling_.count(); }
  /// Roughly, in nanoseconds.
  double tile_cost() const;

  /// `arrays.input(i)` and `arrays.output(i)` give the first byte of each operand.
  template <class Arrays>
  void run(const Arrays& arrays, std::byte* scratch, std::int64_t first_tile, std::int64_t last_tile) const {
    MapMachine machine(*program_, scratch);
    const auto inputs = static_cast<int>(strides_.size());
    for (int i = 0; i < std::ssize(operands_); ++i) {
      machine.notes(i).array = i < inputs ? arrays.input(i) : arrays.output(i - inputs);
    }
    run_tiles(machine, first_tile, last_tile);
  }

 private:
  void run_tiles(MapMachine& machine, std::int64_t first_tile, std::int64_t last_tile) const;
  void fill_register(MapMachine& machine, int input, const std::byte* from, std::int64_t rows,
                     std::int64_t columns) const;

  const MapProgram* program_;
  std::span<Dims> strides_;
  std::span<Operand> operands_;
  Tiling tiling_;
  std::uint64_t streams_ = 0;
};

}  // namespace symgrad::detail
