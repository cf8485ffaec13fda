#include "fused_op.hpp"

#include "compile.hpp"
#include "kernels/body_rows.hpp"
#include "kernels/lowering.hpp"
#include "kernels/region_nests.hpp"
#include "kernels/row_lanes.hpp"
#include "kernels/sweep.hpp"

namespace symgrad::detail {
namespace {

void infer_from_body(InferContext& c) {
  const Body& body = *c.attr<BodyPointer>("body");
  for (int i = 0; i < c.attr<int>("shape_inputs"); ++i) c.ints(i);
  if (std::ranges::all_of(body.arguments, is_plain, &Value::type)) {
    for (int i = 0; i < c.outputs(); ++i) c.set(i, body.results[i].type().shape);
    return;
  }
  const ScratchList<ValueType> arguments(c.inputs());
  for (int i = 0; i < c.inputs(); ++i) arguments[i] = c.type(i);
  const ScratchList<ValueType> results = infer_body(body, arguments);
  for (int i = 0; i < c.outputs(); ++i) c.set(i, results[i].shape);
}

// Over an empty space, only reductions have elements.
void prepare_empty_region(PrepareContext& c) {
  for (int output = 0; output < c.outputs(); ++output) {
    const std::int64_t count = c.output_shape(output).elements();
    if (count == 0) continue;
    const DType dtype = c.output_dtype(output);
    const Word identity =
        loops::identity_of(*c.attr<BodyPointer>("body")->results[output].node->op->engine->reducer, dtype);
    c.serial(static_cast<double>(count), [=](const Task& task) {
      for (std::int64_t i = 0; i < count; ++i)
        std::memcpy(task.output(output) + i * size_of(dtype), &identity, size_of(dtype));
    });
  }
}

void prepare_region(PrepareContext& c) {
  List<Nest> nests = nests_of_region(c);
  if (nests.empty()) return prepare_empty_region(c);
  prepare_nests(c, nests, c.state([] { return KeptKernels(); }));
}

bool lower_straight(LowerContext& c) {
  const Program& program = c.to.body_of(c.node_data(), 0, [&] { return as_program(*c.attr<BodyPointer>("body")); });
  c.results = c.to.lower_body(program, c.types(), c.all_inputs(), c.all_memory()).value();
  return true;
}

bool region_rows(RowContext& c) {
  const Body& body = *c.attr<BodyPointer>("body");
  const std::optional<BodyRows> rows = split_rows(body);
  if (!rows) return false;
  for (int i = 0; i < c.inputs(); ++i) {
    if (rows->is_split(body.arguments[i])) c.split(i);
  }
  ContextAccess::first_summed(c) = rows->first_summed;
  ContextAccess::inner_rows(c) = rows->inner_rows;
  return splits_any_input(c);
}

// A tile must not end within a row, which a reshape may have spread over several.
bool lanes_rows(RowContext& c) {
  for (int i = c.inputs() - c.attr<int>("row_inputs"); i < c.inputs(); ++i) c.split(i);
  ContextAccess::first_summed(c) = c.node_data().output_count() - c.attr<int>("sums");
  return c.attr<int>("multiple") == 1 && splits_any_input(c);
}

Attrs body_attrs() {
  return {
      required_attr<BodyPointer>("body"), required_attr<std::vector<DType>>("Tout"), {"shape_inputs", std::int64_t{0}}};
}

}  // namespace

const OpDef& fused_op() {
  static const OpDef op = {.name = "Fused",
                           .signature = "inputs: list(Tin) -> outputs: list(Tout)",
                           .attrs = body_attrs(),
                           .infer = infer_from_body,
                           .prepare = prepare_region,
                           .strided_inputs = true,
                           .rows = region_rows,
                           .engine = Engine{.never_fails = true}};
  return op;
}

const OpDef& lanes_op() {
  static const OpDef op = [] {
    Attrs attrs = body_attrs();
    // The last inputs have rows, and the last outputs are sums over them. Axis 0 of the first output that has rows,
    // or else of the first such input, is `multiple` times their number.
    for (const char* name : {"row_inputs", "sums", "multiple"}) attrs.push_back(required_attr<std::int64_t>(name));
    return OpDef{.name = "Lanes",
                 .signature = "inputs: list(Tin) -> outputs: list(Tout)",
                 .attrs = attrs,
                 .infer = infer_from_body,
                 .prepare = prepare_lanes,
                 .strided_inputs = true,
                 .rows = lanes_rows,
                 .engine = Engine{.lower = lower_lanes, .never_fails = true}};
  }();
  return op;
}

const OpDef& straight_op() {
  static const OpDef op = {.name = "Straight",
                           .signature = "inputs: list(Tin) -> outputs: list(Tout)",
                           .attrs = body_attrs(),
                           .infer = infer_from_body,
                           .prepare = prepare_straight,
                           .strided_inputs = true,
                           .engine = Engine{.lower = lower_straight, .never_fails = true}};
  return op;
}

}  // namespace symgrad::detail
