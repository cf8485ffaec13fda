#include "strided_copy.hpp"

#include "dispatch.hpp"

namespace symgrad::detail {
namespace {

constexpr std::int64_t piece_elements = 4096;
constexpr std::int64_t transposed_columns = 64;

}  // namespace

StridedCopy::StridedCopy(DType dtype, const Shape& shape, const Dims& to_strides, const Dims& from_strides)
    : element_size_(size_of(dtype)), copy_(kernels<CopyKernels>().for_size(element_size_)) {
  if (shape.elements() == 0) return;
  Dims extents = shape.dims();
  Dims strides[] = {to_strides, from_strides};
  coalesce(extents, strides);
  if (strides[0].back() != 1) {  // A block's rows must be contiguous, so each element becomes a row.
    extents.push_back(1);
    for (Dims& steps : strides) steps.push_back(1);
  }
  // If the source is contiguous along another axis, blocks span that axis and are transposed in registers.
  const int row_axis = extents.size() - 2;
  const auto unit_axis = static_cast<int>(std::find(strides[1].begin(), strides[1].end(), 1) - strides[1].begin());
  const bool transposes = unit_axis <= row_axis && strides[1].back() != 0 && strides[1].back() != 1;
  if (transposes) {
    for (Dims* dims : {&extents, &strides[0], &strides[1]}) std::swap((*dims)[unit_axis], (*dims)[row_axis]);
  }
  to_strides_ = strides[0];
  from_strides_ = strides[1];
  const std::int64_t columns = std::min(extents.back(), transposes ? transposed_columns : piece_elements);
  tiling_ = Tiling(extents, piece_elements / columns, columns);
}

void StridedCopy::run(void* to, const void* from, std::int64_t first_piece, std::int64_t last_piece) const {
  const int row_axis = to_strides_.size() - 2;
  tiling_.for_each(first_piece, last_piece, [&](const Tile& tile) {
    copy_(static_cast<std::byte*>(to) + tiling_.offset(tile, to_strides_) * element_size_,
          static_cast<const std::byte*>(from) + tiling_.offset(tile, from_strides_) * element_size_,
          {tile.rows, tile.columns, from_strides_[row_axis], from_strides_.back(), to_strides_[row_axis]});
  });
}

}  // namespace symgrad::detail
