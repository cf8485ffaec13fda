#include "model.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "../../../autodiff/executor/evaluate.hpp"
#include "../../../autodiff/graph/add_node.hpp"
#include "../../../autodiff/graph/core_ops.hpp"
#include "../../../autodiff/graph/forms.hpp"
#include "../../../autodiff/graph/imported_models.hpp"
#include "../../../ops/array/views.hpp"
#include "../../pinned.hpp"
#include "fusions.hpp"
#include "lowerer.hpp"
#include "onnx_op.hpp"

namespace symgrad::detail::onnx_export {
namespace {

Tensor initial_value(const GraphData& graph, const NodeData& variable) {
  Value initial = graph.variables[variable.variable].initial;
  while (initial.node->op == &identity_op()) initial = initial.node->inputs[0];
  if (const Tensor* constant = constant_of(initial)) return *constant;
  const Tensor* element = uniform_element(initial.node->op->name == "Fill" ? initial.node->inputs[1] : initial);
  if (element == nullptr) {
    throw_for_node(
        variable,
        "its initial value is not a constant; give a Session as ExportOptions::freeze, or the command a --checkpoint");
  }
  const Tensor filled = allocate_tensor(element->dtype(), to_shape(variable.outputs[0].shape));
  const std::int64_t size = size_of(filled.dtype());
  for (std::int64_t i = 0; i < filled.size(); ++i) std::memcpy(bytes_of(filled) + i * size, bytes_of(*element), size);
  return filled;
}

/// Copies what the outputs need from a user's graph into a lowered one.
class ModelBuilder {
 public:
  ModelBuilder(GraphData& graph, const Request& request)
      : graph_(graph),
        request_(request),
        pinned_(pinned_values(graph, request.pinned)),
        forwarded_(find_forwarded_inputs(graph, pinned_)),
        copies_(graph.nodes.size()) {
    for (const Output& value : request.kept) kept_.insert(Handles::value(value));
  }

  Model build() {
    const std::vector<NodeData*> nodes = find_needed();
    // The rule that simplifies a Shape looks for the inputs at the start of the graph.
    for (NodeData* node : nodes) {
      if (is_placeholder(*node) && !pinned_.contains(node)) add_input(*node);
    }
    for (NodeData* node : nodes) {
      if (copies_[node->id].empty()) copy(*node);
    }
    model_.body.graph = lowerer_.graph();
    for (const auto& [name, output] : request_.outputs) {
      model_.body.results.push_back(copy_of(Handles::value(output)));
      model_.output_names.push_back(name);
    }
    for (const bool is_automatic : {false, true}) {
      for (const NodeData* node : nodes) {
        if (node->has_automatic_name != is_automatic || copies_[node->id].empty()) continue;
        model_.names.emplace_back(copies_[node->id][0], node->name);
      }
    }
    return std::move(model_);
  }

 private:
  Value copy_of(Value value) const { return copies_[value.node->id][value.slot]; }

  std::vector<NodeData*> find_needed() {
    NeededNodes needed(graph_);
    for (const NamedOutput& output : request_.outputs) needed.add(*Handles::value(output.value).node);
    for (const Value value : kept_) needed.add(*value.node);
    std::vector<NodeData*> nodes;
    needed.sweep([&](NodeData& node) {
      nodes.push_back(&node);
      for (const NodeData* control : node.controls) needed.add(*control);
      if (const auto kept = forwarded_.find(&node); kept != forwarded_.end()) {
        for (const int i : kept->second) needed.add(*node.inputs[i].node);
      } else if (node.written_variables() > 0) {
        refuse_frozen_write(node, pinned_);
      } else if (!pinned_.contains(&node)) {
        for (const Value input : node.inputs) needed.add(*input.node);
      }
    });
    std::ranges::reverse(nodes);
    return nodes;
  }

  Model::Source& add_source(NodeData& node) {
    copies_[node.id] = {add_argument(*lowerer_.graph(), {node.outputs[0].dtype, node.outputs[0].shape})};
    model_.body.arguments.push_back(copies_[node.id][0]);
    const bool is_kept = kept_.contains({&node});
    return model_.sources.emplace_back(Model::Source{.value = copies_[node.id][0],
                                                     .name = node.name,
                                                     .is_kept = is_kept,
                                                     .keeps_layout = is_kept || is_initializer(node)});
  }

  // An ONNX input can have only a constant as its default. A placeholder with a computed default becomes that value.
  void add_input(NodeData& node) {
    const Tensor* given = node.inputs.empty() ? nullptr : constant_of(node.inputs[0]);
    if (!node.inputs.empty() && given == nullptr) return;
    Model::Source& source = add_source(node);
    source.is_input = source.keeps_layout = true;
    if (given != nullptr) source.tensor = *given;
    if (graph_.imported && graph_.imported->extent_names.contains(&node)) {
      source.extent_names = graph_.imported->extent_names.at(&node);
    }
  }

  bool is_initializer(const NodeData& node) const {
    return graph_.imported && graph_.imported->initializers.contains(&node);
  }

  // A weight is never folded, so that an importer can thaw it. In a frozen GraphDef, only an explicit name marks one.
  bool is_weight(NodeData& constant) const {
    if (!is_float(constant.outputs[0].dtype)) return false;
    if (kept_.contains({&constant}) || is_initializer(constant)) return true;
    return !graph_.imported && !constant.has_automatic_name && !constant.outputs[0].shape.empty();
  }

  Tensor value_of_variable(NodeData& node) const {
    if (&node == graph_.run_counter) return Tensor::scalar<std::int64_t>(0);  // Only the keys of random ops read it.
    return request_.freeze ? request_.freeze->read(Handles::wrap_variable(graph_, node)) : initial_value(graph_, node);
  }

  void copy(NodeData& node) {
    GraphData& target = *lowerer_.graph();
    std::vector<Value>& outputs = copies_[node.id];
    target.origin = &node;
    const Tensor* constant = node.outputs.empty() ? nullptr : constant_of(Value{&node});
    if (node.variable >= 0 || (constant != nullptr && is_weight(node))) {
      add_source(node).tensor = constant != nullptr ? *constant : value_of_variable(node);
    } else if (const auto pinned = pinned_.find(&node); pinned != pinned_.end()) {
      outputs = {add_constant(target, pinned->second)};
    } else if (const auto kept = forwarded_.find(&node); kept != forwarded_.end()) {
      for (const int i : kept->second) outputs.push_back(copy_of(node.inputs[i]));
    } else if (!node.outputs.empty()) {
      std::vector<Value> inputs;
      for (const Value input : node.inputs) inputs.push_back(copy_of(input));
      outputs = clone_node(target, node, std::move(inputs));
      for (const Value value : values_of(node)) {
        if (kept_.contains(value)) outputs[value.slot] = kept_apart(value);
      }
    }
  }

  // Puts `value` behind an ONNX Identity, which no shortcut rewrites. The observer is off, so that it is not merged.
  Value kept_apart(Value value) {
    GraphData& target = *lowerer_.graph();
    const Value copied = copy_of(value);
    NodeObserver observer = std::exchange(target.observer, nullptr);
    const Output own = Handles::wrap(target, copied);
    const Value apart = Handles::value(onnx_like(own, "Identity", {own}));
    target.observer = std::move(observer);
    model_.names.emplace_back(apart, name_in_file(Handles::wrap(graph_, value)));
    return apart;
  }

  GraphData& graph_;
  const Request& request_;
  PinnedValues pinned_;
  ForwardedInputs forwarded_;
  std::unordered_set<Value, ValueHash> kept_;
  std::vector<std::vector<Value>> copies_;
  Lowerer lowerer_;
  Model model_;
};

// `weight` after `view`, which is a transpose of it or of a reshape of it.
Tensor transposed_weight(const Tensor& weight, Value view) {
  Program program = {make_unnamed_graph()};
  const Shape shape = to_shape(view.node->inputs[0].type().shape);
  const Tensor reshaped = TensorAccess::adopt(weight.dtype(), shape, TensorAccess::memory(weight));
  const Output source = Handles::wrap(*program.graph, add_constant(*program.graph, reshaped));
  program.results = {Handles::value(transposed_once(source, *permutation_of(view)))};
  return evaluate_program(std::move(program))[0];
}

// Stores a weight that is used only as a filter in ONNX's layout, which removes its transpose from the file.
void fold_filters(Model& model) {
  const std::vector<int> readers = count_readers(model.body);
  std::unordered_map<const NodeData*, Model::Source*> weights;
  for (Model::Source& source : model.sources) {
    if (!source.keeps_layout && readers[source.value.node->id] == 1) weights[source.value.node] = &source;
  }
  for (const NodeData& node : model.body.graph->nodes) {
    if (readers[node.id] == 0 || !onnx_type(node).starts_with("Conv") || !permutation_of(node.inputs[1])) continue;
    const Value filter = node.inputs[1];
    const Value stored = filter.node->inputs[0];
    const auto weight = weights.find(before_reshapes(stored).node);
    if (weight == weights.end() || readers[stored.node->id] != 1) continue;
    weight->second->tensor = transposed_weight(*weight->second->tensor, filter);
    weight->second->value = filter;
    weights.erase(weight);
  }
}

}  // namespace

Model lower_model(const Graph& graph, const Request& request) {
  Model model = ModelBuilder(Handles::graph(graph), request).build();
  fuse(model.body);
  fold_filters(model);
  return model;
}

}  // namespace symgrad::detail::onnx_export
