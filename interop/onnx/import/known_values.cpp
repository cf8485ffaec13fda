#include "known_values.hpp"

#include <algorithm>

#include "../../../autodiff/compiler/fold.hpp"
#include "../../../autodiff/executor/evaluate.hpp"
#include "../../../autodiff/graph/add_node.hpp"
#include "../../../autodiff/graph/core_ops.hpp"
#include "../../../autodiff/graph/reliance.hpp"

namespace symgrad::detail::onnx_import {
namespace {

// These limit the time spent on constant evaluation. Values past them are computed at run time.
constexpr std::int64_t most_evaluated_elements = std::int64_t{1} << 22;
constexpr std::int64_t most_work = std::int64_t{1} << 30;
constexpr std::int64_t work_per_node = 1 << 12;
constexpr std::size_t most_noted_extents = 1 << 12;

bool has_known_integers(Value value) {
  const ValueType& type = value.type();
  if (type.values.empty()) return is_index(type.dtype) && type.shape == Extents{0};
  return std::ranges::all_of(type.values, &Extent::is_known);
}

bool has_at_most(const ValueType& type, std::int64_t most) {
  const std::int64_t elements = to_shape(type.shape).elements();
  return elements != any && elements <= most;
}

}  // namespace

KnownValues::Origin KnownValues::origin_of(Value value) {
  const auto of = [&](Value each) {
    return has_known_integers(each) ? Origin::small_constants : origins_[each.node->id];
  };
  const auto is_small = [](const ValueType& type) { return has_at_most(type, most_evaluated_elements); };
  while (std::ssize(origins_) <= value.node->id) {
    const NodeData& node = graph_.nodes[static_cast<int>(origins_.size())];
    const bool is_computed = node.op->pure && !node.has_body() && !node.inputs.empty();
    Origin origin = std::ranges::all_of(node.outputs, is_small) ? Origin::small_constants : Origin::large_constants;
    // The user's own floats keep their gradients.
    const bool is_users_float = !is_imported(node) && node.output_count() > 0 && is_float(node.outputs[0].dtype);
    if ((!is_computed && node.op != &constant_op()) || is_users_float) origin = Origin::run;
    for (const Value input : node.inputs) origin = std::max(origin, of(input));
    origins_.push_back(origin);
  }
  return of(value);
}

std::optional<Tensor> KnownValues::already_known(Value value) const {
  if (const Tensor* constant = constant_of(value)) return *constant;
  const auto earlier = evaluated_.find(value);
  return earlier != evaluated_.end() ? earlier->second : known_tensor(value.type());
}

std::optional<Tensor> KnownValues::evaluate(Value value) {
  std::vector<NodeData*> nodes = {value.node};
  std::unordered_set<const NodeData*> seen = {value.node};
  Program program = {make_unnamed_graph()};
  std::unordered_map<Value, Value, ValueHash> copies;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    work_ += work_per_node;
    for (const ValueType& type : nodes[i]->outputs) work_ += to_shape(type.shape).elements();
    if (work_ > most_work) return {};
    for (const Value input : nodes[i]->inputs) {
      if (const std::optional<Tensor> tensor = already_known(input)) {
        copies[input] = add_constant(*program.graph, *tensor);
      } else if (seen.insert(input.node).second) {
        nodes.push_back(input.node);
      }
    }
  }
  std::ranges::sort(nodes, {}, &NodeData::id);
  try {
    for (NodeData* node : nodes) {
      std::vector<Value> inputs;
      for (const Value input : node->inputs) inputs.push_back(copies.at(input));
      for (const Value copy : clone_node(*program.graph, *node, inputs)) copies[{node, copy.slot}] = copy;
    }
    program.results = {copies.at(value)};
    return evaluate_program(std::move(program))[0];
  } catch (const InvalidArgument&) {
    return {};  // The run that needs it fails instead.
  }
}

std::optional<Tensor> KnownValues::peek(const Output& output) {
  const Value value = Handles::value(output);
  if (!is_constant(value)) return {};
  if (std::optional<Tensor> tensor = already_known(value); tensor || evaluated_.contains(value)) return tensor;
  return evaluated_[value] = evaluate(value);
}

std::optional<Tensor> KnownValues::take(const Output& value) {
  const std::optional<Tensor> tensor = peek(value);
  return tensor && bypass(value, {}) ? tensor : std::nullopt;
}

std::optional<bool> KnownValues::truth(const Output& value) {
  const bool is_flag = value.dtype() == DType::boolean && value.shape().elements() == 1;
  const std::optional<Tensor> tensor = is_flag ? take(value) : std::nullopt;
  return tensor ? std::optional(tensor->item<bool>()) : std::nullopt;
}

Output KnownValues::folded(const Output& value) {
  if (is_float(value.dtype()) || !has_at_most(type_of(value), ValueType::most_values)) return value;
  const bool is_folded = constant_of(value) != nullptr;
  const std::optional<Tensor> tensor = is_folded ? std::nullopt : take(value);
  const Output result = tensor ? value.graph().constant(*tensor) : value;
  // Shape inference propagates the elements, and adapters copy them, so the constant must not be fed.
  if ((is_folded || tensor) && is_index(value.dtype())) rely_on_elements(Handles::value(result));
  return result;
}

void KnownValues::with_temporary_notes(const std::function<void()>& build) {
  const struct Restorer {
    std::vector<Extent>& notes;
    std::size_t count = notes.size();
    ~Restorer() { notes.resize(count); }
  } restorer = {never_negative_};
  build();
}

void KnownValues::note_never_negative(const Output& value) {
  for (const Extent element : type_of(value).values) {
    const bool is_new = !element.is_known() && !element.is_opaque() && !is_never_negative(element);
    if (is_new && never_negative_.size() < most_noted_extents) never_negative_.push_back(element);
  }
}

bool KnownValues::is_never_negative(Extent element) const {
  if (element.is_known()) return element.value() >= 0;
  return !element.is_opaque() && std::ranges::count(never_negative_, element) > 0;
}

bool KnownValues::is_never_negative(const Output& value) const {
  const std::vector<Extent>& elements = type_of(value).values;
  return !elements.empty() && std::ranges::all_of(elements, [&](Extent each) { return is_never_negative(each); });
}

void KnownValues::keep(const Output& value) { kept_.insert(Handles::value(value).node); }

bool KnownValues::bypass(const Output& result, const Outputs& operands) {
  // The first of these kinds that occurs on the path from the result. Integers must be known to build the graph at all,
  // so their sources are bypassed even if the user has asked for them.
  enum class Path { integers, bools, floats };
  std::unordered_map<const NodeData*, Path> between;
  std::vector<std::pair<Value, Path>> pending = {{Handles::value(result), Path::floats}};
  while (!pending.empty()) {
    const Value value = pending.back().first;
    const DType dtype = value.type().dtype;
    const Path own = is_float(dtype) ? Path::floats : dtype == DType::boolean ? Path::bools : Path::integers;
    const Path path = std::min(pending.back().second, own);
    pending.pop_back();
    const auto is_this = [&](const Output& operand) { return Handles::value(operand) == value; };
    if (std::ranges::any_of(operands, is_this) || (own == Path::integers && !is_constant(value))) continue;
    if (path != Path::integers && kept_.contains(value.node)) return false;
    if (has_known_integers(value) || !is_imported(*value.node)) {
      if (constant_of(value) != nullptr) rely_on_elements(value);
      continue;
    }
    // A constant that is already marked has had its ancestors marked too.
    const auto marked = model_.bypassed.find(value.node);
    if (is_constant(value) && marked != model_.bypassed.end() && (marked->second || path != Path::floats)) continue;
    const auto [entry, is_new] = between.emplace(value.node, path);
    if (!is_new && entry->second >= path) continue;
    entry->second = path;
    for (int i = 0; i < value.node->input_count(); ++i) {
      const bool is_measured = i < 64 && (value.node->op->shape_only_inputs >> i & 1) != 0;
      if (!is_measured) pending.emplace_back(value.node->inputs[i], path);
    }
  }
  for (const auto& [node, path] : between) model_.bypassed[node] |= path == Path::floats;
  return true;
}

}  // namespace symgrad::detail::onnx_import
