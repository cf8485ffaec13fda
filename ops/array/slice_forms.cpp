#include "slice_forms.hpp"

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../../autodiff/compiler/kernels/lowering.hpp"
#include "../../autodiff/graph/forms.hpp"
#include "../elementwise/map_ops.hpp"
#include "selection.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

/// A block of a value. It keeps the value's rank, with an extent of 1 where an index drops an axis.
struct PickedBlock {
  KernelValues::Starts starts;
  Shape shape;
};

/// Integer arithmetic on the subscripts in inputs 1 and 2.
struct Subscripts {
  LowerContext& c;

  Ref get(int input, int64_t number) const { return c.to.code.from_index(c.index(input, number)); }
  Ref on(std::string_view op, Ref a, Ref b) const { return c.to.apply(map_instruction(op, DType::int64), {a, b}); }
  Ref number(int64_t value) const { return c.to.code.from_index(c.to.number(value)); }

  // A negative subscript counts from the end.
  Ref from_start(Ref subscript, int64_t extent) const {
    const Ref is_negative = c.to.apply(map_instruction("Less", DType::int64), {subscript, number(0)}, DType::boolean);
    return c.to.apply(map_instruction("SelectV2", DType::int64),
                      {is_negative, on("AddV2", subscript, number(extent)), subscript});
  }

  Ref bound(int input, const char* mask, int64_t subscript, int64_t extent) const {
    if ((c.attr<std::uint64_t>(mask) >> subscript & 1) != 0) return number(input == 1 ? 0 : extent);
    return on("Minimum", on("Maximum", from_start(get(input, subscript), extent), number(0)), number(extent));
  }
};

// Emits checks of the subscripts that are known only at run time, against `whole` and against the shape of the slice.
std::optional<PickedBlock> lower_selection(LowerContext& c, const Shape& whole, const Shape& slice) {
  const Selection selection = select(c, to_extents(whole), bounds_of(c));
  if (!std::ranges::all_of(selection.steps, [](Extent step) { return step == 1; }) || slice.elements() == 0) return {};
  const Subscripts subscripts = {c};
  loops::Builder& code = c.to.code;
  Dims extents = to_shape(selection.extents).dims();
  KernelValues::Starts starts;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const int64_t number = selection.subscripts[axis];
    const int64_t* kept = std::ranges::find(selection.sources, axis);
    if (selection.starts[axis].is_known()) {
      starts.push_back(c.to.number(selection.starts[axis].value()));
    } else if (kept == selection.sources.end()) {
      c.require(code.add(c.index(1, number), c.to.number(whole[axis])), 2 * whole[axis],
                "index {0} is out of range for axis {1}, of extent {2}", {axis, whole[axis]}, -whole[axis]);
      starts.push_back(code.to_index(subscripts.from_start(subscripts.get(1, number), whole[axis])));
    } else {
      const Ref first = subscripts.bound(1, "begin_mask", number, whole[axis]);
      const Ref length = subscripts.on("Sub", subscripts.bound(2, "end_mask", number, whole[axis]), first);
      extents[axis] = slice[static_cast<int>(kept - selection.sources.begin())];
      c.require(code.add(code.to_index(length), c.to.number(-extents[axis])), 1,
                "the slice has extent {0} on axis {1}, but dy has {2}", {axis, extents[axis]}, extents[axis]);
      starts.push_back(code.to_index(first));
    }
  }
  return PickedBlock{starts, Shape::of(extents)};
}

void infer_add_to_slice(InferContext& c) {
  c.same(select(c, c.shape(0), bounds_of(c)).shape(), c.shape(4), "the shapes of the slice and of dy");
  same_as_input(c);
}

void prepare_add_to_slice(PrepareContext& c) {
  prepare_first_input(c);
  if (c.shape(4).elements() == 0) return;
  const Selection selection = select(c, to_extents(c.shape(0)), bounds_of(c));
  const Window window = selection.window();
  const DType dtype = c.dtype(0);
  Nest::Access slice = {0, dtype, 0, {}};
  for (int axis = 0; axis < c.shape(0).rank(); ++axis) slice.offset += window.starts[axis] * c.strides(0)[axis];
  for (const int64_t axis : selection.sources) {
    slice.strides.push_back(axis < 0 ? 0 : window.steps[static_cast<int>(axis)] * c.strides(0)[static_cast<int>(axis)]);
  }
  Nest nest = {c.shape(4).dims()};
  const InlineVector<int, 3> operands = {nest.add_read(slice), nest.add_read({4, dtype, 0, c.strides(4)})};
  slice.term = nest.add_term({Term::Source::map, dtype, 0, map_instruction("AddV2", dtype), operands});
  nest.accesses.push_back(slice);
  prepare_nests(c, {&nest, 1}, c.state([] { return KeptKernels(); }));
}

bool add_to_slice_rows(RowContext& c) {
  const Selection selection = planned_selection(c.node_data(), c.shape(0));
  c.split(0);
  c.split(4);
  return selection.keeps_rows(c.shape(0)) && std::ranges::all_of(selection.starts, &Extent::is_known) &&
         std::ranges::all_of(selection.steps, [](Extent step) { return step == 1; });
}

bool lower_add_to_slice(LowerContext& c) {
  const std::optional<PickedBlock> block = lower_selection(c, c.shape(0), c.shape(4));
  if (block) c.to.write(c.updated(), block->starts, c.to.reshaped(c.input(4), block->shape), true);
  return block.has_value();
}

}  // namespace

bool lower_block(LowerContext& c) {
  const Shape& shape = c.output_shape(0);
  KernelValues::Starts starts;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    starts.push_back(c.index(1, axis));
    c.require(starts[axis], std::max<int64_t>(c.shape(0)[axis] - shape[axis] + 1, 0),
              "begin {0} and size {1} do not fit axis {2}, of extent {3}",
              {c.ints(2)[axis].value(), axis, c.shape(0)[axis]});
  }
  if (shape.elements() > c.shape(0).elements()) return false;
  c.set_copy(c.to.read(c.input(0), starts, shape));
  return true;
}

bool lower_strided_slice(LowerContext& c) {
  const std::optional<PickedBlock> block = lower_selection(c, c.shape(0), c.output_shape(0));
  if (block) c.set_copy(c.to.read(c.input(0), block->starts, block->shape));
  return block.has_value();
}

bool lower_slice_grad(LowerContext& c) {
  const std::optional<PickedBlock> block = lower_selection(c, c.output_shape(0), c.shape(4));
  if (!block) return false;
  c.set_copy(c.to.broadcast(c.to.scalar(c.dtype(4), c.to.code.constant(c.dtype(4), 0)), c.output_shape(0)));
  c.to.write(c.results[0], block->starts, c.to.reshaped(c.input(4), block->shape));
  return true;
}

void pieces_of_slice_grad(Pieces& c) {
  const Window window = select(c, to_extents(c.shape), bounds_of(c)).window();
  c.list.push_back({4, window.starts, window.extents});
}

int borders_of_slice_grad(const NodeData& node) {
  const Extents& whole = node.outputs[0].shape;
  const Selection selection = planned_selection(node, whole);
  int borders = 0;
  for (int axis = 0; axis < whole.size(); ++axis) {
    if (!(selection.steps[axis] == 1)) return -1;
    borders += (selection.starts[axis] == 0 ? 0 : 1) +
               (selection.starts[axis] + selection.extents[axis] == whole[axis] ? 0 : 1);
  }
  return borders;
}

// Adds the slice's gradient to `base` in place, unless the slice is most of the whole: that is faster fused with the
// sum.
std::optional<Output> add_slice_grad_to(const Node& node, const Output& base) {
  static const OpDef op = {
      .name = "AddToSlice",
      .signature = "base: T, begin: Index, end: Index, strides: Index, dy: T -> output: T; T: float, Index: index",
      .attrs = slice_masks(),
      .infer = infer_add_to_slice,
      .prepare = prepare_add_to_slice,
      .engine = Engine{.lower = lower_add_to_slice,
                       .lanes = add_to_slice_rows,
                       .updates_first_input = true,
                       .adds_to_first_input = true}};
  const NodeData& data = Handles::node(node);
  if (!data.dependence.is_dynamic && !is_much_smaller(data.inputs[4].type(), data.outputs[0])) return {};
  Outputs inputs = node.inputs();
  inputs[0] = base;
  return apply_op(op, inputs, data.attrs)[0];
}

}  // namespace symgrad::detail
