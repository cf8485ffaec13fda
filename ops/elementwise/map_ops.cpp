#include "map_ops.hpp"

#include <unordered_map>

#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/node_data.hpp"
#include "../array/add_in_place.hpp"
#include "../op_table.hpp"
#include "expansions.hpp"
#include "simplify_rules.hpp"

namespace symgrad::detail {
namespace {

void infer_map(InferContext& c, const MapOp& op) {
  if (!op.broadcasts) return c.set(0, c.same(c.shape(0), c.shape(1), "the shapes"));
  broadcast_inputs(c);
  if (op.on_extents == nullptr || !c.has_known_values(0) || !c.has_known_values(1)) return;
  const auto count = [&](int input) { return std::ssize(c.type(input).values); };
  if (!(c.shape(0) == c.shape(1)) && count(0) > 1 && count(1) > 1) return;
  c.set_values(0, [&](int i) { return op.on_extents(c.known_value(0, i % count(0)), c.known_value(1, i % count(1))); });
}

MapInstruction instruction_for(const NodeContext& c, const MapOp& op) {
  MapInstruction instruction;
  if (op.instruction != nullptr) instruction = op.instruction(c.node_data().inputs.back().type().dtype);
  instruction.zero_guards = op.zero_guards;
  instruction.factors = op.factors;
  if (op.attr != nullptr) instruction.parameter = c.attr<double>(op.attr);
  return instruction;
}

// A sum also tries to add a term that is mostly zeros to the other in place.
std::function<std::optional<Outputs>(const SimplifyContext&)> simplifier_for(const MapOp& op) {
  if (op.instruction == nullptr || op.instruction(DType::float32).algebra != MapAlgebra::sum)
    return simplify_rule_for(op.name);
  return [rule = simplify_rule_for(op.name)](const SimplifyContext& c) {
    std::optional<Outputs> outputs = rule(c);
    return outputs ? outputs : add_in_place(c.node);
  };
}

OpDef make_op(const MapOp& op) {
  Attrs attrs;
  if (op.attr != nullptr) attrs.push_back({op.attr, op.attr_default});
  return {.name = op.name,
          .signature = fmt::format("{}; T: {}", op.arguments, op.dtypes).c_str(),
          .attrs = std::move(attrs),
          .infer = [&op](InferContext& c) { infer_map(c, op); },
          .expand = expansion_for(op),
          .simplify = simplifier_for(op),
          .engine = Engine{.map = [&op](const NodeContext& c) { return instruction_for(c, op); }}};
}

OpDef make_cast() {
  const auto infer = [](InferContext& c) {
    c.set(0, c.shape(0));
    if (c.has_known_values(0)) c.set_values(0, [&](int i) { return c.known_value(0, i); });
  };
  const auto instruction = [](const NodeContext& c) {
    MapInstruction cast = cast_instruction(c.node_data().inputs[0].type().dtype, c.attr<DType>("DstT"));
    cast.factors = 0b1;
    return cast;
  };
  return {.name = "Cast",
          .signature = "x: SrcT -> y: DstT",
          .attrs = {required_attr<DType>("DstT"), {"Truncate", false}},
          .infer = infer,
          .simplify = simplify_rule_for("Cast"),
          .engine = Engine{.map = instruction, .takes_short_floats = true}};
}

struct Entry {
  OpDef op;
  const MapOp* row = nullptr;
};

std::unordered_map<std::string_view, Entry> make_map_ops() {
  std::unordered_map<std::string_view, Entry> made = {{"Cast", {make_cast()}}};
  for (const auto table :
       {kernels<ArithmeticOps>().ops, kernels<FunctionOps>().ops, kernels<ActivationOps>().ops, kernels<LogicOps>().ops,
        kernels<SpecialOps>().ops, scalar_ops(), scalar_special_ops(), expanded_ops()}) {
    for (const MapOp& op : table) made.emplace(op.name, Entry{make_op(op), &op});
  }
  for (const auto& [synonym, name] : map_synonyms) made.emplace(synonym, made.at(name)).first->second.op.name = synonym;
  // A result's rank cannot depend on the run, so shapes that do not broadcast are an error whatever this says.
  for (const char* name : {"Equal", "NotEqual"}) made.at(name).op.attrs.push_back({"incompatible_shape_error", true});
  return made;
}

const std::unordered_map<std::string_view, Entry>& all_map_ops() {
  static const auto ops = make_map_ops();
  return ops;
}

}  // namespace

const OpDef& map_op(std::string_view name) { return all_map_ops().at(name).op; }

const OpDef& cast_op() {
  static const OpDef& op = map_op("Cast");
  return op;
}

MapInstruction map_instruction(std::string_view name, DType dtype) {
  return all_map_ops().at(name).row->instruction(dtype);
}

void add_elementwise_ops(OpTable& ops) {
  for (const auto& [name, entry] : all_map_ops()) {
    if (entry.row == nullptr || !entry.row->is_internal) ops.add(entry.op);
  }
}

}  // namespace symgrad::detail
