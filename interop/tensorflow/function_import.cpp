#include <charconv>
#include <set>

#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/io/context.hpp"
#include "../../ops/array/dims.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/control/block.hpp"
#include "../../ops/control/if_builder.hpp"
#include "../../ops/control/scan_builder.hpp"
#include "../../ops/control/while_loop.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/op_table.hpp"
#include "composed/composed_ops.hpp"
#include "composed/tensor_lists.hpp"
#include "dataflow/restructure.hpp"
#include "functions.hpp"

namespace symgrad::detail {
namespace {

/// A function as a file of its own: its arguments are the first nodes, and references are "node:slot".
class Function {
 public:
  Function(Importer& importer, PendingNode& caller, const std::string& attr)
      : Function(importer, caller, require_attr(caller.def, attr, proto::AttrValue::kFunc).func()) {}
  Function(Importer& importer, PendingNode& caller, const proto::NameAttrList& function)
      : importer_(importer), caller_(caller), name_(function.name()) {
    const proto::FunctionDef* def = importer.find_function(name_);
    if (def == nullptr) throw DataLoss(fmt::format("the file has no function {}", quote(name_)));
    importer.count_function_nodes(def->node_def_size() + def->signature().input_arg_size() + 1);
    with_context("function " + quote(name_), [&] { translate(*def); });
  }

  /// The argument that result `i` passes on unchanged, or -1.
  int source_of(int i) const {
    std::string_view reference = results_.at(i);
    for (int hops = 0; hops <= file_.node_size(); ++hops) {
      const auto found = places_.find(reference.substr(0, reference.find(':')));
      if (found == places_.end()) break;
      if (found->second < arguments_) return found->second;
      const proto::NodeDef& node = file_.node(found->second);
      if ((node.op() != "Identity" && node.op() != pass_op) || node.input().empty()) break;
      reference = node.input(0);
    }
    return -1;
  }

  /// Changes result `i`, a stack with one row replaced, to return just that row.
  void return_new_row(int i) {
    const auto found = places_.find(results_[i].substr(0, results_[i].find(':')));
    const proto::NodeDef* node = found != places_.end() ? &file_.node(found->second) : nullptr;
    if (node == nullptr || node->op() != "TensorScatterUpdate" || node->input_size() != 3) {
      throw DataLoss(fmt::format("result {} of function {} is no stack", i, quote(name_)));
    }
    results_[i] = node->input(2);
  }

  void require_results(std::size_t count) const {
    if (results_.size() == count) return;
    throw DataLoss(fmt::format("function {} has {} results, not {}", quote(name_), results_.size(), count));
  }

  /// Builds its nodes in the importer's graph.
  Outputs operator()(const Outputs& arguments) const {
    if (std::ssize(arguments) != arguments_) {
      throw DataLoss(fmt::format("function {} takes {} values, not {}", quote(name_), arguments_, arguments.size()));
    }
    ImportOptions options = {.outputs = results_};
    options.outputs.insert(options.outputs.end(), effects_.begin(), effects_.end());
    if (options.outputs.empty()) return {};
    for (int i = 0; i < arguments_; ++i) options.inputs.emplace(file_.node(i).name(), arguments[i]);
    GraphData& graph = Handles::graph(importer_.graph());
    const Graph::NameScope scope = importer_.graph().scope(fmt::format("call_{}", graph.nodes.size()));
    try {
      const std::optional<proto::GraphDef> structured = restructured(file_, options, importer_.index().location());
      Importer inner(structured ? *structured : file_, options, importer_);
      inner.run();
      Outputs outputs;
      for (const std::string& result : results_) outputs.push_back(Handles::wrap(graph, inner.value_named(result)));
      return inner.assertions().empty() ? outputs : after_assertions(outputs, Handles::wrap(graph, inner.assertions()));
    } catch (const Error&) {
      importer_.rethrow_within("function " + quote(name_));
    }
  }

 private:
  Outputs after_assertions(Outputs results, const Outputs& assertions) const {
    if (results.empty()) throw InvalidArgument("an Assert in a function without results is not supported");
    for (Output& result : results) {
      if (!is_shapeless_list(result)) result = after(identity(result), assertions);
    }
    caller_.has_assertions = true;
    return results;
  }

  void translate(const proto::FunctionDef& def) {
    arguments_ = def.signature().input_arg_size();
    for (const auto& argument : def.signature().input_arg()) {
      proto::NodeDef& node = *file_.add_node();
      node.set_name(argument.name());
      node.set_op("Placeholder");
    }
    for (const proto::NodeDef& node : def.node_def()) *file_.add_node() = node;
    for (int i = 0; i < file_.node_size(); ++i) places_.emplace(file_.node(i).name(), i);
    for (proto::NodeDef& node : *file_.mutable_node()) {
      for (std::string& input : *node.mutable_input()) input = plain_reference(input);
    }
    for (const auto& result : def.signature().output_arg()) {
      const auto found = def.ret().find(result.name());
      if (found == def.ret().end()) throw DataLoss(fmt::format("its result {} has no value", quote(result.name())));
      results_.push_back(plain_reference(found->second));
    }
    for (const auto& effect : def.control_ret()) effects_.push_back(effect.second);
  }

  // "node:output:index" becomes "node:slot".
  std::string plain_reference(const std::string& reference) const {
    const std::size_t first = reference.find(':');
    const std::size_t last = reference.rfind(':');
    const auto producer = places_.find(std::string_view(reference).substr(0, first));
    if (first == std::string::npos || producer == places_.end()) return reference;
    if (producer->second < arguments_)
      throw DataLoss(fmt::format("{} is no bare name of an argument", quote(reference)));
    if (first == last) return reference;
    const std::vector<std::string_view> names = output_names(file_.node(producer->second).op());
    const auto name = std::ranges::find(names, reference.substr(first + 1, last - first - 1));
    std::uint16_t index = 0;
    const char* end = reference.data() + reference.size();
    const auto parsed = std::from_chars(reference.data() + last + 1, end, index);
    if (parsed.ec != std::errc() || parsed.ptr != end || (names.size() > 1 && name == names.end())) {
      throw DataLoss(fmt::format("{} names no output of its node", quote(reference)));
    }
    return fmt::format("{}:{}", producer->first, (names.size() > 1 ? name - names.begin() : 0) + index);
  }

  Importer& importer_;
  PendingNode& caller_;
  std::string name_;
  proto::GraphDef file_;
  int arguments_ = 0;
  std::map<std::string, int, std::less<>> places_;
  std::vector<std::string> results_;
  std::vector<std::string> effects_;
};

// As in TensorFlow: a scalar is true unless it is zero, and any other value unless it is empty.
Output as_predicate(const Output& value) {
  if (value.shape().rank() > 0) return product_of(dims_of(value)).output_in(value.graph()) > 0;
  return value.dtype() == DType::boolean ? value : cast<bool>(value);
}

/// Functions capture nothing, so a loop passes its outer values from step to step. Those become captures again.
struct LoopValues {
  Outputs initial;
  std::vector<int> carried;

  LoopValues(Outputs inputs, const Function& body) : initial(std::move(inputs)) {
    for (int i = 0; i < std::ssize(initial); ++i) {
      if (body.source_of(i) != i) carried.push_back(i);
    }
    if (carried.empty()) carried = {0};
  }

  Outputs carries_in(const Outputs& all) const {
    Outputs carries;
    for (const int i : carried) carries.push_back(all[i]);
    return carries;
  }

  Outputs with(const Outputs& carries) const {
    Outputs all = initial;
    for (std::size_t i = 0; i < carried.size(); ++i) all[carried[i]] = carries[i];
    return all;
  }
};

// Imports a While that symgrad wrote for a Scan as a Scan again. A While would copy its stacks in every step.
Outputs import_scan(const proto::NodeDef& def, Function& body, LoopValues& values) {
  const std::string name = scan_attr;
  const auto& layout = require_attr(def, name, proto::AttrValue::kList).list().i();
  if (layout.size() != 3 || layout[0] < 0 || layout[0] >= layout[1] || layout[1] > std::ssize(values.initial)) {
    throw DataLoss(fmt::format("the attr \"{}\" does not fit its loop values", scan_attr));
  }
  const auto first = static_cast<int>(layout[0]);
  const auto last = static_cast<int>(layout[1]);
  std::erase_if(values.carried, [&](int i) { return i >= first && i < last; });
  for (int i = first; i < last; ++i) body.return_new_row(i);
  ScanBuilder scan(dim(values.initial[first], 0), layout[2] != 0);
  Outputs carries = values.carries_in(values.initial);
  for (Output& carry : carries) carry = scan.add_carry(carry);
  const Outputs results = body(values.with(carries));
  for (std::size_t i = 0; i < carries.size(); ++i) scan.set_next(carries[i], results[values.carried[i]]);
  std::vector<int> stacks;
  for (int i = first; i < last; ++i)
    stacks.push_back(scan.add_stack(reshape(results[i], dims_of(values.initial[i], 1))));
  scan.finish(true);
  for (Output& carry : carries) carry = scan.last(carry);
  Outputs outputs = values.with(carries);
  for (int i = first; i < last; ++i) outputs[i] = scan.stacked(stacks[i - first]);
  return outputs;
}

// A carry keeps its shape, so a new list must start with the one that a step gives it. Only shapes are taken from
// this step, which is never computed.
Outputs with_shaped_lists(Outputs values, const Function& step) {
  if (std::ranges::none_of(values, is_shapeless_list)) return values;
  const Outputs next = step(values);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (is_shapeless_list(values[i]) && !is_shapeless_list(next[i])) values[i] = zeros_like(next[i]);
  }
  return values;
}

// Selects among the branches from `first` up to `last` by binary search, which keeps the nesting shallow.
Outputs choose_branch(const Output& index, int first, int last, const std::function<Outputs(int)>& branch) {
  if (last - first == 1) return branch(first);
  const int middle = (first + last) / 2;
  IfBuilder builder(logical_and(index >= 0, index < middle));  // Any index out of range takes the last.
  const Outputs lower = builder.build(true, [&] { return choose_branch(index, first, middle, branch); });
  return builder.finish(lower, builder.build(false, [&] { return choose_branch(index, middle, last, branch); }));
}

// `build` makes the node's outputs from its inputs. The node that gets the file's name passes them on.
NodeData& import_caller(Importer& importer, PendingNode& node, const std::function<Outputs(const Outputs&)>& build) {
  NodeData& added = importer.add_as_outputs(node, build);
  for (int slot = 0; node.has_assertions && slot < added.output_count(); ++slot)
    importer.note_assertion({&added, slot});
  return added;
}

}  // namespace

std::vector<std::string_view> output_names(std::string_view op) {
  if (op == "Switch" || op == "RefSwitch") return {"output_false", "output_true"};
  if (op == "Merge" || op == "RefMerge") return {"output", "value_index"};
  std::vector<std::string_view> names;
  if (const ComposedOp* composed = find_composed_op(op))
    std::ranges::remove_copy(composed->outputs, std::back_inserter(names), std::string_view());
  const OpDef* known = find_adapter(op) == nullptr ? standard_ops().find(op) : nullptr;
  if (known == nullptr) return names;
  for (const Signature::Argument& output : known->signature.outputs()) names.emplace_back(output.name);
  return names;
}

std::vector<const proto::NodeDef*> nodes_called_by(const Importer& importer,
                                                   std::vector<const proto::NodeDef*> callers) {
  const auto given = std::ssize(callers);
  std::set<std::string_view> seen;
  const auto follow = [&](const proto::NameAttrList& called) {
    const proto::FunctionDef* function = importer.find_function(called.name());
    if (function == nullptr || !seen.insert(called.name()).second) return;
    for (const proto::NodeDef& node : function->node_def()) callers.push_back(&node);
  };
  for (std::size_t next = 0; next < callers.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows.
    for (const auto& attr : callers[next]->attr()) {
      if (attr.second.has_func()) follow(attr.second.func());
      std::ranges::for_each(attr.second.list().func(), follow);
    }
  }
  return {callers.begin() + given, callers.end()};
}

NodeData& import_if(Importer& importer, PendingNode& node) {
  return import_caller(importer, node, [&](const Outputs& inputs) {
    if (inputs.empty()) throw DataLoss("it has no predicate");
    const Outputs arguments(inputs.begin() + 1, inputs.end());
    IfBuilder builder(as_predicate(inputs[0]));
    const Outputs then = builder.build(true, [&] { return Function(importer, node, "then_branch")(arguments); });
    const Outputs other = builder.build(false, [&] { return Function(importer, node, "else_branch")(arguments); });
    return builder.finish(then, other);
  });
}

NodeData& import_case(Importer& importer, PendingNode& node) {
  return import_caller(importer, node, [&](const Outputs& inputs) {
    const auto branches = require_attr(node.def, "branches", proto::AttrValue::kList).list().func();
    if (inputs.empty() || branches.empty()) throw DataLoss("it needs an index and a branch");
    if (inputs[0].dtype() != DType::int32 || inputs[0].shape().rank() != 0)
      fail("its index must be an int32 scalar, not {}", to_string(inputs[0]));
    const Outputs arguments(inputs.begin() + 1, inputs.end());
    const auto branch = [&](int i) { return Function(importer, node, branches[i])(arguments); };
    return choose_branch(inputs[0], 0, branches.size(), branch);
  });
}

NodeData& import_while(Importer& importer, PendingNode& node) {
  return import_caller(importer, node, [&](const Outputs& inputs) {
    if (inputs.empty()) throw DataLoss("it has no loop values");
    Function body(importer, node, "body");
    body.require_results(inputs.size());
    LoopValues values(with_shaped_lists(inputs, body), body);
    if (node.def.attr().contains(scan_attr)) return import_scan(node.def, body, values);
    const Function condition(importer, node, "cond");
    condition.require_results(1);
    const auto holds = [&](const Outputs& carries) { return as_predicate(condition(values.with(carries))[0]); };
    const auto step = [&](const Outputs& carries) { return values.carries_in(body(values.with(carries))); };
    return values.with(while_loop(holds, step, values.carries_in(values.initial)));
  });
}

NodeData& import_call(Importer& importer, PendingNode& node) {
  return import_caller(importer, node, [&](const Outputs& inputs) {
    BodyBuilder builder(importer.graph(), BodyBuilder::Takes::dependents);
    const Outputs outputs = Function(importer, node, "f")(inputs);
    builder.finish({}, {});  // It refuses a write, as a loop or a branch does.
    return outputs;
  });
}

}  // namespace symgrad::detail
