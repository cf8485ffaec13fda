#include "join.hpp"

#include <utility>

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../op_table.hpp"
#include "copies.hpp"
#include "dims.hpp"
#include "sink_transposes.hpp"
#include "views.hpp"

namespace symgrad {
namespace detail {
namespace {

int fixed_axis(InferContext& c, int input, int rank) {
  c.require_rank(input, 0);
  return c.axis(c.fixed_ints(input)[0], rank);
}

int from_start(std::int64_t axis, int rank) { return static_cast<int>(axis < 0 ? axis + rank : axis); }

// Propagates known integer elements for shape arithmetic. Along axis 0 they are those of the inputs, in order.
void pass_on_values(InferContext& c, int count) {
  int input = 0;
  std::int64_t next = 0;
  c.set_values(0, [&](int) {
    for (; input < count - 1 && product(c.shape(input)) == next; ++input) next = 0;
    return c.known_value(input, next++);
  });
}

void infer_concat(InferContext& c) {
  const int count = c.inputs() - 1;
  const int axis = fixed_axis(c, count, c.rank(0));
  Extents shape = c.shape(0);
  for (int i = 1; i < count; ++i) {
    c.require_rank(i, shape.size());
    for (int a = 0; a < shape.size(); ++a) {
      shape[a] = a == axis ? shape[a] + c.shape(i)[a] : c.same(shape[a], c.shape(i)[a], "extents off the joined axis");
    }
  }
  c.set(0, shape);
  if (axis == 0) pass_on_values(c, count);
}

void infer_pack(InferContext& c) {
  const int axis = c.axis(c.attr<std::int64_t>("axis"), c.rank(0) + 1);
  Extents shape = c.shape(0);
  for (int i = 1; i < c.inputs(); ++i) shape = c.same(shape, c.shape(i), "the shapes");
  shape.insert(axis, c.inputs());
  c.set(0, shape);
  if (axis == 0) pass_on_values(c, c.inputs());
}

// Copies the first `count` inputs side by side along `axis` of the output. If `is_new_axis`, the inputs lack that axis.
void prepare_join(PrepareContext& c, int count, int axis, bool is_new_axis) {
  const std::span<CopyPart> parts = c.array<CopyPart>(count);
  Dims strides = row_major_strides(c.output_shape(0));
  const std::int64_t step = strides[axis] * size_of(c.dtype(0));
  if (is_new_axis) strides.erase(axis);
  std::int64_t position = 0;
  for (int i = 0; i < count; ++i) {
    parts[i] = {{c.dtype(i), c.shape(i), strides, c.strides(i)}, i, position * step};
    position += is_new_axis ? 1 : c.shape(i)[axis];
  }
  prepare_copies(c, parts);
}

void pieces_along(Pieces& c, int count, int axis, bool is_new_axis) {
  Dims starts = Dims::filled(c.shape.rank(), 0);
  for (int i = 0; i < count; ++i) {
    Dims extents = c.shape_of(i).dims();
    if (is_new_axis) extents.insert(axis, 1);
    c.list.push_back({i, starts, extents});
    starts[axis] += extents[axis];
  }
}

void pieces_of_concat(Pieces& c) {
  const int count = c.node_data().input_count() - 1;
  pieces_along(c, count, from_start(c.ints(count)[0].value(), c.shape.rank()), false);
}

void pieces_of_pack(Pieces& c) {
  pieces_along(c, c.node_data().input_count(), from_start(c.attr<std::int64_t>("axis"), c.shape.rank()), true);
}

template <int OtherInputs>
int borders_between_inputs(const NodeData& node) {
  return node.input_count() - OtherInputs - 1;
}

bool rows_of_inputs(RowContext& c, int count, int axis) {
  for (int i = 0; i < count; ++i) c.split(i);
  return axis != 0;
}

// Gives each output the input's shape, but for `size(output)` along `axis`.
template <class Size>
void set_parts(InferContext& c, int input, int axis, const Size& size) {
  Extents shape = c.shape(input);
  Extent position = 0;
  for (int output = 0; output < c.outputs(); ++output) {
    shape[axis] = size(output);
    c.set(output, shape);
    if (c.rank(input) == 1 && c.has_known_values(input) && position.is_known()) {
      c.set_values(output, [&](int i) { return c.known_value(input, position.value() + i); });
    }
    position = position + shape[axis];
  }
}

void infer_split(InferContext& c, int value_input, int axis_input) {
  const int axis = fixed_axis(c, axis_input, c.rank(value_input));
  const Extent extent = c.shape(value_input)[axis];
  if (c.outputs() == 0 || (extent.is_known() && extent.value() % c.outputs() != 0)) {
    c.fail("an extent of {} does not split into {} equal parts", to_string(extent), c.outputs());
  }
  set_parts(c, value_input, axis, [&](int) { return exact_div(extent, c.outputs()); });
}

void infer_split_sizes(InferContext& c) {
  const int axis = fixed_axis(c, 2, c.rank(0));
  c.require_rank(1, 1);
  const Ints sizes = c.ints(1);
  if (sizes.size() != c.outputs() || c.outputs() == 0)
    c.fail("there are {} sizes for {} parts", sizes.size(), c.outputs());
  const Extent extent = c.shape(0)[axis];
  Extent total = 0;
  bool has_rest = false;
  for (int i = 0; i < sizes.size(); ++i) {
    if (known_less(sizes[i], -1)) c.fail("a part has the negative size {}", sizes[i].value());
    if (sizes[i] == -1 && std::exchange(has_rest, true)) c.fail("only one size may be -1");
    total = total + (sizes[i] == -1 ? 0 : sizes[i]);
  }
  if (known_less(extent, total) || (!has_rest && known_less(total, extent))) {
    c.fail("the sizes add up to {}, but the extent is {}", total.value(), extent.value());
  }
  set_parts(c, 0, axis, [&](int i) { return sizes[i] == -1 ? extent - total : sizes[i]; });
}

void infer_unpack(InferContext& c) {
  const int axis = c.axis(c.attr<std::int64_t>("axis"), c.rank(0));
  Extents shape = c.shape(0);
  c.same(shape[axis], c.outputs(), "the extent and the number of parts");
  shape.erase(axis);
  for (int output = 0; output < c.outputs(); ++output) {
    c.set(output, shape);
    if (c.rank(0) == 1 && c.has_known_values(0)) c.set_values(output, [&](int) { return c.known_value(0, output); });
  }
}

void view_part(ViewContext& c, int axis_input) {
  const int axis = from_start(c.ints(axis_input)[0].value(), c.shape.rank());
  c.output_strides = c.strides;
  c.offset = c.position * c.strides[axis];
  c.position += c.output_shape[axis];
}

void view_unpacked(ViewContext& c) {
  const int axis = from_start(c.attr<std::int64_t>("axis"), c.shape.rank());
  c.output_strides = c.strides;
  c.output_strides.erase(axis);
  c.offset = c.output * c.strides[axis];
}

std::optional<Outputs> simplify_concat(const SimplifyContext& c) {
  const int count = Handles::node(c.node).input_count() - 1;
  return sink_transposes_along(c.node, count, count);
}

// A transpose of a concatenation is a concatenation of transposes. That costs nothing more if the last axis stays last,
// since the pieces are still copied in contiguous rows.
std::optional<Output> transposed_concat(const Node& node, const std::vector<int>& permutation) {
  const auto rank = static_cast<int>(permutation.size());
  Outputs pieces = node.inputs();
  const int axis = fixed_axes(pieces.back(), rank)[0];
  if (permutation.back() != rank - 1 || axis == rank - 1) return {};
  pieces.pop_back();
  for (Output& piece : pieces) piece = transposed_once(piece, permutation);
  return concat(pieces, static_cast<int>(std::ranges::find(permutation, axis) - permutation.begin()));
}

const OpDef& concat_op() {
  const auto prepare = [](PrepareContext& c) {
    prepare_join(c, c.inputs() - 1, from_start(c.ints(c.inputs() - 1)[0].value(), c.shape(0).rank()), false);
  };
  const auto rows = [](RowContext& c) {
    return rows_of_inputs(c, c.inputs() - 1, from_start(c.ints(c.inputs() - 1)[0].value(), c.shape(0).size()));
  };
  static const OpDef op = {.name = "ConcatV2",
                           .signature = "values: N*T, axis: Tidx -> output: T; Tidx: index",
                           .infer = infer_concat,
                           .prepare = prepare,
                           .strided_inputs = true,
                           .rows = rows,
                           .simplify = simplify_concat,
                           .engine = Engine{.pieces = pieces_of_concat,
                                            .borders = borders_between_inputs<1>,
                                            .transposed = transposed_concat,
                                            .never_fails = true}};
  return op;
}

const OpDef& pack_op() {
  const auto prepare = [](PrepareContext& c) {
    prepare_join(c, c.inputs(), from_start(c.attr<std::int64_t>("axis"), c.output_shape(0).rank()), true);
  };
  const auto rows = [](RowContext& c) {
    return rows_of_inputs(c, c.inputs(), from_start(c.attr<std::int64_t>("axis"), c.output_shape().size()));
  };
  static const OpDef op = {
      .name = "Pack",
      .signature = "values: N*T -> output: T",
      .attrs = {{"axis", std::int64_t{0}}},
      .infer = infer_pack,
      .prepare = prepare,
      .strided_inputs = true,
      .rows = rows,
      .engine = Engine{.pieces = pieces_of_pack, .borders = borders_between_inputs<0>, .never_fails = true}};
  return op;
}

bool rows_unless_cut(RowContext& c, std::int64_t axis) {
  return rows_of_first_input(c) && from_start(axis, c.shape(0).size()) != 0;
}

// A view must have its data as input 0, but TensorFlow's Split has the axis there. So Split expands to this op.
const OpDef& equal_parts_op() {
  static const OpDef op = {.name = "EqualParts",
                           .signature = "value: T, split_dim: int32 -> output: num_split*T",
                           .attrs = {required_attr<std::int64_t>("num_split")},
                           .infer = [](InferContext& c) { infer_split(c, 0, 1); },
                           .strided_inputs = true,
                           .rows = [](RowContext& c) { return rows_unless_cut(c, c.ints(1)[0].value()); },
                           .simplify = [](const SimplifyContext& c) { return sink_transposes_along(c.node, 1, 1); },
                           .engine = Engine{.view = [](ViewContext& c) { view_part(c, 1); }, .is_part = true}};
  return op;
}

const OpDef& split_op() {
  const auto expand = [](const Node& node) {
    return apply_op(equal_parts_op(), {node.inputs()[1], node.inputs()[0]}, Handles::node(node).attrs);
  };
  static const OpDef op = {.name = "Split",
                           .signature = "split_dim: int32, value: T -> output: num_split*T",
                           .attrs = {required_attr<std::int64_t>("num_split")},
                           .infer = [](InferContext& c) { infer_split(c, 1, 0); },
                           .expand = expand};
  return op;
}

const OpDef& split_sizes_op() {
  static const OpDef op = {
      .name = "SplitV",
      .signature = "value: T, size_splits: Tlen, split_dim: int32 -> output: num_split*T; Tlen: index",
      .attrs = {required_attr<std::int64_t>("num_split")},
      .infer = infer_split_sizes,
      .strided_inputs = true,
      .rows = [](RowContext& c) { return rows_unless_cut(c, c.ints(2)[0].value()); },
      .simplify = [](const SimplifyContext& c) { return sink_transposes_along(c.node, 1, 2); },
      .engine = Engine{.view = [](ViewContext& c) { view_part(c, 2); }, .is_part = true}};
  return op;
}

const OpDef& unpack_op() {
  static const OpDef op = {.name = "Unpack",
                           .signature = "value: T -> output: num*T",
                           .attrs = {required_attr<std::int64_t>("num"), {"axis", std::int64_t{0}}},
                           .infer = infer_unpack,
                           .strided_inputs = true,
                           .rows = [](RowContext& c) { return rows_unless_cut(c, c.attr<std::int64_t>("axis")); },
                           .engine = Engine{.view = view_unpacked, .is_part = true}};
  return op;
}

}  // namespace

void add_join_ops(OpTable& ops) {
  for (const OpDef* op : {&concat_op(), &pack_op(), &split_op(), &split_sizes_op(), &unpack_op()}) ops.add(*op);
}

}  // namespace detail

Output concat(const Inputs& values, int axis) {
  if (values.size() == 0) detail::fail("concat needs at least one value");
  if (values.size() == 1) {  // TensorFlow's op takes two or more.
    const Output only = values[0].output();
    if (axis < -only.shape().rank() || axis >= only.shape().rank()) {
      detail::fail("concat: axis {} is out of range for {}", axis, to_string(only));
    }
    return only;
  }
  Inputs inputs = values;
  inputs.push_back(axis);
  return apply_op(detail::concat_op(), inputs)[0];
}

Output stack(const Inputs& values, int axis) {
  return apply_op(detail::pack_op(), values, {{"axis", std::int64_t{axis}}})[0];
}

Outputs split(Input x, int parts, int axis) {
  return apply_op(detail::split_op(), {axis, x}, {{"num_split", std::int64_t{parts}}});
}

Outputs split_sizes(Input x, const ShapeInput& sizes, int axis) {
  const Output vector = sizes.output_in(x.output().graph());
  const std::int64_t parts = std::max<std::int64_t>(vector.shape().elements(), 0);
  return apply_op(detail::split_sizes_op(), {x, vector, axis}, {{"num_split", parts}});
}

Outputs unstack(Input x, int axis) {
  const Shape shape = x.output().shape();
  if (axis < -shape.rank() || axis >= shape.rank() || shape[axis] == any) {
    detail::fail("unstack needs a known extent on axis {} of {}", axis, to_string(x.output()));
  }
  return apply_op(detail::unpack_op(), {x}, {{"num", shape[axis]}, {"axis", std::int64_t{axis}}});
}

}  // namespace symgrad
