#include "exporter.hpp"

#include <algorithm>
#include <utility>

#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/short_floats.hpp"
#include "../../ops/array/imported/imported.hpp"
#include "../../ops/op_table.hpp"
#include "../stand_ins.hpp"
#include "attr_proto.hpp"
#include "extend.hpp"
#include "tensorflow_ops.hpp"

namespace symgrad::detail {
namespace {

std::string acceptable_name(std::string_view wanted) {
  const auto may_start = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.';
  };
  std::string name(wanted);
  std::ranges::replace_if(name, [&](char c) { return !may_start(c) && c != '-' && c != '/' && c != '>'; }, '_');
  return !name.empty() && may_start(name[0]) ? name : "node" + name;
}

}  // namespace

bool is_exportable_name(std::string_view name) { return acceptable_name(name) == name; }

Exporter::Exporter(proto::GraphDef& file) : file_(file) {
  for (const proto::NodeDef& node : file.node()) last_suffix_[node.name()] = 0;
}

std::string Exporter::claim(std::string_view wanted) {
  std::string name = acceptable_name(wanted);
  const auto [entry, is_new] = last_suffix_.try_emplace(name);
  if (is_new) return name;
  for (int& suffix = entry->second;;) {
    std::string candidate = fmt::format("{}_{}", name, ++suffix);
    if (last_suffix_.try_emplace(candidate).second) return candidate;
  }
}

proto::NodeDef& Exporter::add(const std::string& name, std::string_view op, const std::vector<std::string>& inputs) {
  proto::NodeDef& def = *file_.add_node();
  def.set_name(name);
  def.set_op(std::string(op));
  for (const std::string& input : inputs) def.add_input(input);
  return def;
}

void Exporter::add_controls(const NodeData& node, proto::NodeDef& to) const {
  for (const NodeData* control : node.controls) to.add_input('^' + name_of(*control));
}

std::vector<Exporter::Written> Exporter::inputs_of(const NodeData& node) const {
  std::vector<Written> inputs;
  for (const Value input : node.inputs) inputs.push_back((*this)[input]);
  return inputs;
}

void Exporter::bind_outputs(NodeData& node, const std::string& name) {
  for (const Value output : values_of(node)) {
    bind(output, {output.slot == 0 ? name : fmt::format("{}:{}", name, output.slot)});
  }
}

void Exporter::adopt(NodeData& node) {
  names_[&node] = node.name;
  written_.insert(&node);
  bind_outputs(node, node.name);
}

void Exporter::write(const GraphData& graph, std::vector<NodeData*> nodes, const std::string& prefix) {
  std::vector<NodeData*> needed;
  while (!nodes.empty()) {
    NodeData* node = nodes.back();
    nodes.pop_back();
    if (values_.contains({node}) || !written_.insert(node).second) continue;
    needed.push_back(node);
    for (int i = 0; i < node->input_count(); ++i) {
      if (writes_input(*node, i)) nodes.push_back(node->inputs[i].node);
    }
    nodes.insert(nodes.end(), node->controls.begin(), node->controls.end());
    if (node == graph.run_counter) {
      names_[node] = claim("unused_run_counter");  // The graph that imports the file has a counter of its own.
    } else if (node->variable >= 0 && !frozen_value_) {
      nodes.push_back(graph.variables[node->variable].initial.node);
    }
  }
  std::ranges::sort(needed, {}, &NodeData::id);
  // Names that can stay as they are go first, so that no other node takes them.
  for (const bool is_unchanged : {true, false}) {
    for (const NodeData* node : needed) {
      if (names_.contains(node) || (is_unchanged && !is_exportable_name(node->name))) continue;
      names_[node] = claim(prefix + (graph.has_names ? node->name : node->op->name));
    }
  }
  const GraphData* outer = std::exchange(graph_, &graph);
  for (NodeData* node : needed) write_node(*node);
  graph_ = outer;
}

bool Exporter::writes_input(const NodeData& node, int input) const {
  if (const auto kept = forwarded_.find(&node); kept != forwarded_.end()) {
    return std::ranges::count(kept->second, input) > 0;
  }
  return !pinned_.contains(&node) && !is_random_key(node.op->signature.input_at(input, node.input_count()));
}

void Exporter::write_forwarded(NodeData& node, const std::vector<int>& kept) {
  std::vector<Written> inputs(node.inputs.size());
  for (const int i : kept) inputs[i] = (*this)[node.inputs[i]];
  write_as(node, inputs, [&](const Node& copy) {
    Outputs outputs;
    for (const int i : kept) outputs.push_back(copy.inputs()[i]);
    return outputs;
  });
}

void Exporter::write_node(NodeData& node) {
  const OpDef& op = *node.op;
  if (const auto kept = forwarded_.find(&node); kept != forwarded_.end()) return write_forwarded(node, kept->second);
  if (frozen_value_ && node.written_variables() > 0) refuse_frozen_write(node, pinned_);
  const auto write_constant = [&](const Tensor& value) {
    const std::vector<Written> unused(node.inputs.size());
    write_as(node, unused, [&](const Node& copy) { return Outputs{copy.graph().constant(value)}; });
  };
  if (const auto value = pinned_.find(&node); value != pinned_.end()) return write_constant(value->second);
  // TensorFlow's random ops take no run counter, so a zero stands in for it where a body captures it.
  if (&node == graph_->run_counter) return write_constant(Tensor::scalar<std::int64_t>(0));
  if (frozen_value_ && node.variable >= 0) {
    return write_constant(frozen_value_(Handles::wrap_variable(const_cast<GraphData&>(*graph_), node)));
  }
  // TensorFlow's kernels for 16-bit floats are fewer, and some round every step.
  if (needs_float32_twin(node)) {
    return write_as(node, inputs_of(node), [](const Node& copy) {
      return Handles::wrap(Handles::graph(copy), through_float32(Handles::graph(copy), Handles::node(copy)));
    });
  }
  const bool is_standard = standard_ops().find(op.name) == &op;
  if (const Lowering lower = is_standard ? find_lowering(op.name) : nullptr) return lower(*this, node);
  // A user's op that has an expansion may bear the name of one of TensorFlow's by chance.
  if (op.expand && !(is_standard && tensorflow_has(op.name))) return write_as(node, inputs_of(node), op.expand);
  if (!tensorflow_has(op.name)) throw_for_node(node, "TensorFlow lacks this op, and it has no expansion to write");
  write_as_it_is(node);
}

proto::NodeDef& Exporter::write_as_it_is(NodeData& node) {
  const OpDef& op = *node.op;
  proto::NodeDef& def = add(name_of(node), op.name, {});
  for (int i = 0; i < node.input_count(); ++i) {
    if (writes_input(node, i)) def.add_input((*this)[node.inputs[i]].reference);
  }
  add_controls(node, def);
  write_attrs(node, def);
  bind_outputs(node, def.name());
  return def;
}

void Exporter::write_as(NodeData& node, const std::vector<Written>& inputs, const Build& build) {
  GraphData& scratch = *scratch_graphs_.emplace_back(make_unnamed_graph());
  NodeData& copy = copy_on_stand_ins(scratch, node);
  for (int i = 0; i < node.input_count(); ++i) bind(copy.inputs[i], inputs[i]);
  std::vector<Value> results;
  for (const Output& result : build(Handles::wrap(scratch, copy))) results.push_back(Handles::value(result));

  // One node stands for the original: it has its name, its outputs and its control inputs.
  NodeData* last = results.empty() ? nullptr : results[0].node;
  if (last == nullptr || last->id <= copy.id || values_of(*last) != results) {
    last = &create_node(scratch, {results.size() == 1 ? &identity_op() : &identity_n_op(), results});
  }
  for (NodeData& each : scratch.nodes) {
    if (&each != last && each.written_variables() == 0) continue;
    each.controls.insert(each.controls.end(), node.controls.begin(), node.controls.end());
  }
  names_[last] = name_of(node);
  write(scratch, {last}, name_of(node) + '/');
  for (const Value output : values_of(node)) bind(output, (*this)[{last, output.slot}]);
}

}  // namespace symgrad::detail
