#include "map_sweep.hpp"

#include <bit>
#include <numeric>

#include "block_copy.hpp"
#include "dispatch.hpp"

namespace symgrad::detail {

MapSweep::MapSweep(const MapProgram& program, const Shape& shape, std::span<Dims> strides, std::span<Operand> operands)
    : program_(&program), strides_(strides), operands_(operands) {
  if (shape.elements() == 0) return;
  Dims extents = shape.dims();
  coalesce(extents, strides);
  const std::int64_t columns = extents.back();
  const int down = extents.size() - 2;
  // Short rows share a tile, to spread the cost of each call. Long ones are taken singly if that saves gathering them.
  const auto is_scattered = [&](const Dims& s) { return s[down] != 0 && (s.back() != 1 || s[down] != columns); };
  const bool is_long = columns * 8 >= program.tile && columns % map_lanes == 0;
  std::int64_t rows = is_long && std::ranges::any_of(strides, is_scattered) ? 1 : program.tile / columns;
  const std::int64_t rows_for_whole_vectors = map_lanes / std::gcd(columns, map_lanes);
  if (rows >= rows_for_whole_vectors) rows -= rows % rows_for_whole_vectors;
  // A ragged tile is copied in and out, so a long row leaves that to its last few elements.
  const bool splits_rows = rows < rows_for_whole_vectors && columns * 6 > program.tile;
  tiling_ = splits_rows ? Tiling(extents, 1, std::min(program.tile, columns - columns % map_lanes))
                        : Tiling(extents, rows, program.tile);

  using Access = Operand::Access;
  const bool is_large = shape.elements() > 1 << 16;  // Then it is not in the nearer caches.
  const bool is_one_row = tiling_.tile_rows() == 1;
  for (std::size_t i = 0; i < strides.size(); ++i) {
    const Dims& s = strides[i];
    const std::int64_t size = size_of(program.inputs[i]);
    operands[i] = {Access::gathered, size, s[down] * size, s.back() * size, size};
    if (s.back() == 1 && (is_one_row || s[down] == columns)) operands[i].access = Access::in_place;
    const bool repeats_row =
        s.back() == 1 && s[down] == 0 && !is_one_row && std::has_single_bit<std::uint64_t>(columns);
    if (repeats_row) operands[i].pattern_bytes = columns * size;
    if (repeats_row || (s.back() == 0 && (is_one_row || s[down] == 0))) {
      const bool is_constant = std::all_of(s.begin(), s.end() - 1, [](std::int64_t stride) { return stride == 0; });
      operands[i].access = is_constant ? Access::constant : Access::repeated;
    }
    if (operands[i].access == Access::in_place && is_large && i < 64) streams_ |= std::uint64_t{1} << i;
  }
  for (std::size_t i = 0; i < program.outputs.size(); ++i)
    operands[strides.size() + i].size = size_of(program.outputs[i]);
}

double MapSweep::tile_cost() const {
  const auto operands = static_cast<double>(operands_.size());
  const auto calls = static_cast<double>(program_->instructions.size());
  return 3 * (operands + calls) + (program_->cost + 0.03 * operands) * static_cast<double>(tiling_.tile_size());
}

void MapSweep::run_tiles(MapMachine& machine, std::int64_t first_tile, std::int64_t last_tile) const {
  const auto inputs = static_cast<int>(strides_.size());
  const auto end = static_cast<int>(operands_.size());
  const Operand* operands = operands_.data();
  for (int i = 0; i < inputs; ++i) {
    if (operands[i].access == Operand::Access::constant)
      machine.repeat(i, machine.notes(i).array, operands[i].pattern_bytes);
  }
  const std::int64_t rows = tiling_.rows();
  const std::int64_t columns = tiling_.columns();
  tiling_.for_each(first_tile, last_tile, [&](const Tile tile) {
    const std::int64_t count = tile.rows * tile.columns;
    const bool is_ragged = count % map_lanes != 0;  // Then loops would run past the arrays, so they use registers.
    for (int i = 0; i < inputs; ++i) {
      const Operand& input = operands[i];
      if (input.access == Operand::Access::constant) continue;
      const std::byte* from = machine.notes(i).array;
      from += tile.outer == 0 ? tile.row * input.row_bytes + tile.column * input.column_bytes
                              : tiling_.offset(tile, strides_[i]) * input.size;
      if (input.access == Operand::Access::in_place && !is_ragged) {
        machine.point(i, from);
      } else if (from != machine.notes(i).source || count != tiling_.tile_size()) {
        fill_register(machine, i, from, tile.rows, tile.columns);
      }
    }
    const std::int64_t position = (tile.outer * rows + tile.row) * columns + tile.column;
    const auto place_of = [&](int i) {
      return const_cast<std::byte*>(machine.notes(i).array) + position * operands[i].size;
    };
    for (int i = inputs; i < end; ++i) machine.point(i, is_ragged ? machine.register_of(i) : place_of(i));
    machine.run(count, streams_);
    for (int i = inputs; is_ragged && i < end; ++i) {
      std::memcpy(place_of(i), machine.register_of(i), count * operands[i].size);
    }
  });
}

void MapSweep::fill_register(MapMachine& machine, int input, const std::byte* from, std::int64_t rows,
                             std::int64_t columns) const {
  const Operand& operand = operands_[input];
  const std::int64_t count = rows * columns;
  // The register serves the next tile that starts at the same place, unless one of the two is cut short.
  const bool is_reusable = count == tiling_.tile_size() && operand.access != Operand::Access::in_place;
  machine.notes(input).source = is_reusable ? from : nullptr;
  if (operand.access == Operand::Access::repeated) return machine.repeat(input, from, operand.pattern_bytes);
  const Dims& strides = strides_[input];
  const Block block = {rows, columns, strides[strides.size() - 2], strides.back(), columns};
  kernels<CopyKernels>().for_size(operand.size)(machine.register_of(input), from, block);
  if (count % map_lanes != 0) machine.pad(input, count, operand.size);
  machine.point(input, machine.register_of(input));
}

}  // namespace symgrad::detail
