#include "map_sweep.hpp"

#include <numeric>

#include "block_copy.hpp"
#include "dispatch.hpp"

namespace symgrad::detail {

MapSweep::MapSweep(const MapProgram& program, const Shape& shape, std::span<Dims> strides)
    : program_(&program), strides_(strides) {
  if (shape.elements() == 0) return;
  Dims extents = shape.dims();
  coalesce(extents, strides);
  // Long rows are read where they lie. Short ones are gathered, several to a tile, to spread the cost of each call.
  const std::int64_t columns = extents.back();
  const bool is_long = columns * 2 > program.tile || (columns * 4 >= program.tile && columns % map_lanes == 0);
  std::int64_t rows = is_long ? 1 : program.tile / columns;
  const std::int64_t rows_for_whole_vectors = map_lanes / std::gcd(columns, map_lanes);
  if (rows >= rows_for_whole_vectors) rows -= rows % rows_for_whole_vectors;
  tiling_ = Tiling(extents, rows, program.tile);
}

double MapSweep::tile_cost() const {
  const auto operands = static_cast<double>(program_->inputs.size() + program_->outputs.size());
  const auto calls = static_cast<double>(program_->instructions.size());
  return 3 * (operands + calls) + (program_->cost + 0.03 * operands) * static_cast<double>(tiling_.tile_size());
}

void MapSweep::gather(MapMachine& machine, int input, const std::byte* from, const Tile& tile) const {
  const Dims& strides = strides_[input];
  const Block block = {tile.rows, tile.columns, strides[strides.size() - 2], strides.back(), tile.columns};
  kernels<CopyKernels>().for_size(size_of(program_->inputs[input]))(machine.register_of(input), from, block);
  if (tile.rows * tile.columns % map_lanes != 0) machine.pad(input, tile.rows * tile.columns);
  machine.point(input, machine.register_of(input));
}

}  // namespace symgrad::detail
