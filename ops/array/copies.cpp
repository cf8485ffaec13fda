#include "copies.hpp"

namespace symgrad::detail {
namespace {

constexpr std::int64_t zero_element = 0;

// A copy that fills a block of output 0 with the scalar `filler`. The block starts `offset` elements in.
CopyPart filled_block(const PrepareContext& c, const Dims& extents, std::int64_t offset, int filler) {
  const DType dtype = c.output_dtype(0);
  const StridedCopy copy(dtype, Shape::of(extents), row_major_strides(c.output_shape(0)),
                         Dims::filled(extents.size(), 0));
  return {copy, filler, offset * size_of(dtype)};
}

}  // namespace

void prepare_copies(PrepareContext& c, std::span<CopyPart> parts) {
  std::int64_t pieces = 0;
  double cost = 0;
  for (CopyPart& part : parts) {
    part.first_piece = pieces;
    pieces += part.copy.pieces();
    cost += part.copy.piece_cost() * static_cast<double>(part.copy.pieces());
  }
  if (pieces == 0) return;
  const auto copy_pieces = [parts](const Task& task, std::int64_t first, std::int64_t last) {
    auto part = std::ranges::upper_bound(parts, first, {}, &CopyPart::first_piece) - 1;
    for (; part != parts.end() && part->first_piece < last; ++part) {
      if (part->copy.pieces() == 0) continue;
      const void* from = &zero_element;
      if (part->input != zero_input) from = task.input(part->input) + part->from_offset;
      part->copy.run(task.output(0) + part->to_offset, from, std::max<std::int64_t>(first - part->first_piece, 0),
                     std::min(last - part->first_piece, part->copy.pieces()));
    }
  };
  c.for_ranges(pieces, cost / static_cast<double>(pieces), copy_pieces);
}

void prepare_padded_copy(PrepareContext& c, Window window, int input, Dims strides, int filler) {
  const Shape& shape = c.output_shape(0);
  const DType dtype = c.output_dtype(0);
  const Dims output_strides = row_major_strides(shape);
  Dims to_strides = output_strides;
  std::int64_t from = 0;
  std::int64_t to = 0;
  bool is_dense_block = Shape::of(window.extents).elements() > 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (window.steps[axis] < 0) {  // Copies write forwards, so the source is read backwards instead.
      window.starts[axis] += (window.extents[axis] - 1) * window.steps[axis];
      window.steps[axis] = -window.steps[axis];
      from += (window.extents[axis] - 1) * strides[axis];
      strides[axis] = -strides[axis];
    }
    is_dense_block = is_dense_block && window.steps[axis] == 1;
    to += window.starts[axis] * output_strides[axis];
    to_strides[axis] *= window.steps[axis];
  }
  const std::span<CopyPart> parts = c.array<CopyPart>(is_dense_block ? 2 * shape.rank() + 1 : 2);
  parts.back() = {
      {dtype, Shape::of(window.extents), to_strides, strides}, input, to * size_of(dtype), from * size_of(dtype)};
  if (!is_dense_block) {
    parts[0] = filled_block(c, shape.dims(), 0, filler);
    prepare_copies(c, parts.first(1));
    return prepare_copies(c, parts.last(1));
  }
  // A window without gaps leaves two slabs on each axis to fill, so each element is written only once.
  Dims slab = shape.dims();
  std::int64_t corner = 0;
  auto part = parts.begin();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t end = window.starts[axis] + window.extents[axis];
    slab[axis] = window.starts[axis];
    *part++ = filled_block(c, slab, corner, filler);
    slab[axis] = shape[axis] - end;
    *part++ = filled_block(c, slab, corner + end * output_strides[axis], filler);
    slab[axis] = window.extents[axis];
    corner += window.starts[axis] * output_strides[axis];
  }
  prepare_copies(c, parts);
}

}  // namespace symgrad::detail
