#pragma once

#include <cstring>

#include "map_program.hpp"
#include "tiling.hpp"

namespace symgrad::detail {

/// A map program laid over one shape: strided, broadcast inputs, and row-major outputs.
class MapSweep {
 public:
  /// `strides` has, for each input, one entry per axis of `shape`. It is rewritten, and must outlive the sweep.
  MapSweep(const MapProgram& program, const Shape& shape, std::span<Dims> strides);

  std::int64_t tiles() const { return tiling_.count(); }
  /// Roughly, in nanoseconds.
  double tile_cost() const;

  /// `arrays.input(i)` and `arrays.output(i)` give the first byte of each operand.
  template <class Arrays>
  void run(const Arrays& arrays, std::byte* scratch, std::int64_t first_tile, std::int64_t last_tile) const {
    MapMachine machine(*program_, scratch);
    const auto inputs = static_cast<int>(program_->inputs.size());
    const auto outputs = static_cast<int>(program_->outputs.size());
    tiling_.for_each(first_tile, last_tile, [&](const Tile& tile) {
      const std::int64_t count = tile.rows * tile.columns;
      const std::int64_t position = (tile.outer * tiling_.rows() + tile.row) * tiling_.columns() + tile.column;
      const bool ragged = count % map_lanes != 0;  // Then loops would run past the arrays, so they use registers.
      for (int i = 0; i < inputs; ++i) {
        load(machine, i, arrays.input(i) + tiling_.offset(tile, strides_[i]) * size_of(program_->inputs[i]), tile);
      }
      for (int i = 0; i < outputs; ++i) {
        std::byte* to = arrays.output(i) + position * size_of(program_->outputs[i]);
        machine.point(inputs + i, ragged ? machine.register_of(inputs + i) : to);
      }
      machine.run(count);
      for (int i = 0; ragged && i < outputs; ++i) {
        const std::int64_t size = size_of(program_->outputs[i]);
        std::memcpy(arrays.output(i) + position * size, machine.register_of(inputs + i), count * size);
      }
    });
  }

 private:
  void load(MapMachine& machine, int input, const std::byte* from, const Tile& tile) const {
    const Dims& strides = strides_[input];
    const std::int64_t row_stride = strides[strides.size() - 2];
    const std::int64_t count = tile.rows * tile.columns;
    const bool is_one_row = tiling_.tile_rows() == 1;
    if (strides.back() == 1 && (is_one_row || row_stride == tile.columns) && count % map_lanes == 0) {
      machine.point(input, from);
      machine.source_of(input) = nullptr;
      return;
    }
    // A register that was filled from the same place still serves, unless one of the two tiles is cut short.
    const bool is_scalar = strides.back() == 0 && (is_one_row || row_stride == 0);
    const bool is_reusable = is_scalar || count == tiling_.tile_size();
    if (is_reusable && from == machine.source_of(input)) return;
    machine.source_of(input) = is_reusable ? from : nullptr;
    if (is_scalar) {
      machine.repeat(input, from);
    } else {
      gather(machine, input, from, tile);
    }
  }

  void gather(MapMachine& machine, int input, const std::byte* from, const Tile& tile) const;

  const MapProgram* program_;
  std::span<Dims> strides_;
  Tiling tiling_;
};

}  // namespace symgrad::detail
