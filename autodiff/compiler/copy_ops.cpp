#include "copy_ops.hpp"

#include "kernels/lowering.hpp"

#include "../graph/engine.hpp"

namespace symgrad::detail {
namespace {

template <int Input>
void prepare_whole_copy(PrepareContext& c) {
  prepare_copy(c, {c.dtype(0), c.shape(Input), row_major_strides(c.shape(Input)), c.strides(Input)}, Input, 0);
}

void prepare_assign(PrepareContext& c) {
  if (!is_in_place(c)) prepare_whole_copy<1>(c);
}

bool lower_copy(LowerContext& c) {
  c.set_copy(c.input(0));
  return true;
}

}  // namespace

void prepare_first_input(PrepareContext& c) {
  if (!is_in_place(c)) prepare_whole_copy<0>(c);
}

void prepare_copy(PrepareContext& c, const StridedCopy& copy, int input, int output, std::int64_t from_offset,
                  std::int64_t to_offset) {
  c.for_ranges(copy.pieces(), copy.piece_cost(), [=](const Task& task, std::int64_t first, std::int64_t last) {
    copy.run(task.output(output) + to_offset, task.input(input) + from_offset, first, last);
  });
}

bool rows_of_first_input(RowContext& c) {
  c.split(0);
  return !c.shape(0).empty();
}

const OpDef& copy_op() {
  static const OpDef op = {.name = "Copy",
                           .signature = "input: T -> output: T",
                           .infer = same_as_input,
                           .prepare = prepare_whole_copy<0>,
                           .strided_inputs = true,
                           .rows = rows_of_first_input,
                           .engine = Engine{.lower = lower_copy, .never_fails = true, .takes_short_floats = true}};
  return op;
}

const OpDef& blank_op() {
  static const OpDef op = {.name = "Blank",
                           .signature = "like: T -> output: T",
                           .infer = same_as_input,
                           .prepare = [](PrepareContext&) {},
                           .shape_only_inputs = 1,
                           .pure = false,
                           .engine = Engine{.takes_short_floats = true}};
  return op;
}

const OpDef& assign_op() {
  static const OpDef op = {
      .name = "Assign",
      .signature = "ref: T, value: T -> output_ref: T",
      .infer = [](InferContext& c) { c.set(0, c.same(c.shape(0), c.shape(1), "the variable's and value's shapes")); },
      .prepare = prepare_assign,
      .strided_inputs = true,
      .pure = false,
      .engine = Engine{.writes = {.variables = [](const NodeContext&) { return 1; }, .kind = Writes::Kind::overwrite}}};
  return op;
}

}  // namespace symgrad::detail
