#include "tiling.hpp"

namespace symgrad::detail {

void coalesce(Dims& extents, std::span<Dims> strides) {
  for (int axis = extents.size() - 1; axis >= 0; --axis) {
    const auto continues_inner_axis = [&](const Dims& steps) {
      return steps[axis] == steps[axis + 1] * extents[axis + 1];
    };
    if (extents[axis] != 1) {
      if (axis + 1 == extents.size() || !std::all_of(strides.begin(), strides.end(), continues_inner_axis)) continue;
      extents[axis + 1] *= extents[axis];
    }
    extents.erase(axis);
    for (Dims& steps : strides) steps.erase(axis);
  }
  while (extents.size() < 2) {
    extents.insert(0, 1);
    for (Dims& steps : strides) steps.insert(0, 0);
  }
}

Dims broadcast_strides(const Shape& input_shape, const Dims& input_strides, const Shape& shape) {
  Dims strides = Dims::filled(shape.rank() - input_shape.rank(), 0);
  for (int axis = 0; axis < input_shape.rank(); ++axis) {
    strides.push_back(input_shape.dims()[axis] == 1 ? 0 : input_strides[axis]);
  }
  return strides;
}

Tiling::Tiling(const Dims& extents, std::int64_t tile_rows, std::int64_t tile_columns)
    : extents_(extents),
      tile_rows_(std::min(tile_rows, rows())),
      tile_columns_(std::min(tile_columns, columns())),
      across_(ceil_div(columns(), tile_columns_)),
      down_(ceil_div(rows(), tile_rows_)),
      count_(across_ * down_) {
  for (int axis = 0; axis + 2 < extents.size(); ++axis) count_ *= extents[axis];
}

}  // namespace symgrad::detail
