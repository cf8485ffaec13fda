#include "writer.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <set>

#include "../../../autodiff/graph/core_ops.hpp"
#include "../../../autodiff/io/context.hpp"
#include "../../../ops/array/views.hpp"
#include "../dtypes.hpp"
#include "needs.hpp"
#include "onnx_op.hpp"
#include "shortcuts.hpp"

namespace symgrad::detail::onnx_export {
namespace {

void describe_tensor(const Tensor& tensor, onnx::TensorProto& written) {
  written.set_data_type(static_cast<std::int32_t>(onnx_dtype(tensor.dtype())));
  for (const std::int64_t extent : tensor.shape()) written.add_dims(extent);
}

onnx::AttributeProto& add_attribute(onnx::NodeProto& node, const char* name, onnx::AttributeProto::AttributeType type) {
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

void write_view(NodeData& node, onnx::NodeProto& written) {
  if (const auto permutation = permutation_of({&node})) {
    written.set_op_type("Transpose");
    onnx::AttributeProto& order = add_attribute(written, "perm", onnx::AttributeProto::INTS);
    for (const int axis : *permutation) order.add_ints(axis);
    return;
  }
  written.set_op_type(is_broadcast({&node}) ? "Expand" : "Reshape");
  const bool may_hold_zero = constant_of(node.inputs[1]) == nullptr || product(node.outputs[0].shape) == 0;
  if (!is_broadcast({&node}) && may_hold_zero) add_attribute(written, "allowzero", onnx::AttributeProto::INT).set_i(1);
}

class Writer {
 public:
  Writer(const Model& model, onnx::GraphProto& graph) : model_(model), main_(graph) {}

  std::vector<Tensor> write() {
    ValueSet given;
    for (const Model::Source& source : model_.sources) given.insert(source.value);
    const Needs needs(model_.body, model_.body.results, given);
    for (const Model::Source& source : model_.sources) {
      if (source.is_kept || needs.read.contains(source.value)) write_source(source);
    }
    const std::vector<std::size_t> outputs = name_outputs();
    for (const auto& [value, name] : model_.names) {
      if (needs.read.contains(value) && !names_.contains(value) && taken_.emplace(name, 0).second) names_[value] = name;
    }
    main_.set_name("symgrad");
    for (NodeData* node : needs.nodes) write_node(*node, needs, main_);
    for (const std::size_t i : outputs) add_output(main_, model_.body.results[i], model_.output_names[i]);
    declare_free_extents(needs);
    if (refused_.empty()) return std::move(initializers_);
    std::vector<std::string> ops;
    for (const auto& [op, node] : refused_) ops.push_back(fmt::format("{} (node {})", op, quote(node)));
    fail("ONNX cannot express these ops: {}", fmt::join(ops, ", "));
  }

 private:
  std::string claim(const std::string& wanted) {
    const auto [entry, is_new] = taken_.try_emplace(wanted);
    if (is_new) return wanted;
    for (int& suffix = entry->second;;) {
      std::string candidate = fmt::format("{}_{}", wanted, ++suffix);
      if (taken_.try_emplace(candidate).second) return candidate;
    }
  }

  const std::string& name_of(Value value, std::string_view kind) {
    std::string& name = names_[value];
    const std::string& origin = value.node->origin->name;
    if (name.empty()) name = claim(origin.empty() ? std::string(kind) : fmt::format("{}/{}", origin, kind));
    return name;
  }

  void write_source(const Model::Source& source) {
    const std::string& name = names_[source.value] = claim(source.name);
    if (source.tensor) add_initializer(name, *source.tensor);
    if (!source.is_input) return;
    const Extents& shape = source.value.type().shape;
    for (int axis = 0; axis < std::min<int>(shape.size(), static_cast<int>(source.extent_names.size())); ++axis) {
      if (shape[axis].is_known() || source.extent_names[axis].empty()) continue;
      extent_names_.emplace(std::bit_cast<std::int64_t>(shape[axis]), source.extent_names[axis]);
      taken_extent_names_.insert(source.extent_names[axis]);
    }
    declare(*main_.add_input(), name, source.value.type(), true);
  }

  // Returns the outputs that do not repeat an earlier one.
  std::vector<std::size_t> name_outputs() {
    std::vector<std::size_t> outputs;
    std::map<std::string, Value> holders;
    for (const auto& [value, name] : names_) holders.emplace(name, value);
    std::set<std::string> listed;
    for (std::size_t i = 0; i < model_.output_names.size(); ++i) {
      const std::string& name = model_.output_names[i];
      const Value value = model_.body.results[i];
      if (holders.emplace(name, value).first->second != value) fail("two values would be called {}", quote(name));
      if (!listed.insert(name).second) continue;
      taken_.try_emplace(name);
      names_.try_emplace(value, name);
      outputs.push_back(i);
    }
    return outputs;
  }

  // Extents that are certainly equal get one name.
  const std::string& extent_name(Extent extent, const std::string& value, int axis) {
    std::string& name = extent_names_[std::bit_cast<std::int64_t>(extent)];
    if (!name.empty()) return name;
    name = fmt::format("{}_dim{}", value, axis);
    while (!taken_extent_names_.insert(name).second) name += '_';
    return name;
  }

  void declare(onnx::ValueInfoProto& info, const std::string& name, const ValueType& type, bool names_extents) {
    info.set_name(name);
    onnx::TypeProto::Tensor& tensor = *info.mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(static_cast<std::int32_t>(onnx_dtype(type.dtype)));
    onnx::TensorShapeProto& shape = *tensor.mutable_shape();
    for (int axis = 0; axis < type.shape.size(); ++axis) {
      onnx::TensorShapeProto::Dimension& extent = *shape.add_dim();
      if (type.shape[axis].is_known()) extent.set_dim_value(type.shape[axis].value());
      if (!type.shape[axis].is_known() && names_extents)
        extent.set_dim_param(extent_name(type.shape[axis], name, axis));
    }
  }

  // Declares the shapes of dynamic values, so that an engine knows which have equal sizes. Without them, ONNX Runtime
  // plans their memory in quadratic time.
  void declare_free_extents(const Needs& needs) {
    const ValueSet declared(needs.results.begin(), needs.results.end());
    for (NodeData* node : needs.nodes) {
      for (const Value value : values_of(*node)) {
        if (!names_.contains(value) || declared.contains(value) || to_shape(value.type().shape).is_known()) continue;
        declare(*main_.add_value_info(), names_.at(value), value.type(), true);
      }
    }
  }

  void add_initializer(const std::string& name, const Tensor& tensor) {
    onnx::TensorProto& written = *main_.add_initializer();
    written.set_name(name);
    describe_tensor(tensor, written);
    initializers_.push_back(tensor);
  }

  void add_output(onnx::GraphProto& graph, Value value, const std::string& name) {
    if (names_.at(value) != name) {
      onnx::NodeProto& copy = *graph.add_node();
      copy.set_name(name);
      copy.set_op_type("Identity");
      copy.add_input(names_.at(value));
      copy.add_output(name);
    }
    declare(*graph.add_output(), name, value.type(), &graph == &main_);
  }

  // An importer may thaw any initializer, so only a large constant is one.
  static bool is_large(const Tensor& constant) { return constant.size() > (1 << 16); }

  void write_node(NodeData& node, const Needs& needs, onnx::GraphProto& graph) {
    const Tensor* constant = constant_of(Value{&node});
    if (constant != nullptr && is_large(*constant)) return add_initializer(name_of({&node}, "Constant"), *constant);
    onnx::NodeProto& written = *graph.add_node();
    if (constant != nullptr) {
      written.set_op_type("Constant");
      onnx::TensorProto& value = *add_attribute(written, "value", onnx::AttributeProto::TENSOR).mutable_t();
      describe_tensor(*constant, value);
      value.set_raw_data(std::string(reinterpret_cast<const char*>(bytes_of(*constant)), byte_size(*constant)));
    } else if (is_kept_view(node)) {
      write_view(node, written);
    } else if (onnx_type(node).empty()) {
      refused_.emplace(node.origin->op->name, node.origin->name);
    } else {
      write_onnx_node(node, needs, written);
    }
    for (int i = 0; i < written_inputs(node); ++i) written.add_input(names_.at(node.inputs[i]));
    for (int slot = 0; slot < node.output_count(); ++slot) {
      if (needs.has_output(node, slot)) written.add_output(name_of({&node, slot}, written.op_type()));
    }
    if (written.output_size() > 0) written.set_name(written.output(0));
  }

  void write_onnx_node(NodeData& node, const Needs& needs, onnx::NodeProto& written) {
    if (!written.ParseFromString(onnx_attributes(node))) throw_for_node(node, "its attributes are damaged");
    written.set_op_type(std::string(onnx_type(node)));
    // symgrad's draws depend on a key, so a loop's gradient can repeat them. ONNX's cannot be repeated.
    if (written.op_type().starts_with("Random") && !streams_.insert(onnx_attributes(node)).second) {
      refused_.emplace(node.origin->op->name + " in a step that is computed twice", node.origin->name);
    }
    const auto [first, last] = needs.bodies.equal_range(node.id);
    for (auto body = first; body != last; ++body) {
      const bool is_loop = written.op_type() == "Loop";
      const char* name = is_loop ? "body" : body == first ? "then_branch" : "else_branch";
      write_body(node, body->second, *add_attribute(written, name, onnx::AttributeProto::GRAPH).mutable_g());
    }
  }

  void write_body(NodeData& owner, const Needs& needs, onnx::GraphProto& graph) {
    graph.set_name(claim(owner.origin->name + "/body"));
    for (int i = 0; i < owner.input_count(); ++i) {
      const Value argument = needs.body->arguments[i];
      if (i < written_inputs(owner) && onnx_type(owner) == "Loop") {
        names_[argument] = claim(graph.name() + "/input");
        declare(*graph.add_input(), names_[argument], argument.type(), false);
      } else if (needs.read.contains(argument)) {
        names_[argument] = names_.at(owner.inputs[i]);
      }
    }
    for (NodeData* node : needs.nodes) write_node(*node, needs, graph);
    // Each output must be a value of its own, which a node of this graph makes.
    ValueSet listed;
    for (const Value result : needs.results) {
      const bool is_own = !result.node->inputs.empty() && listed.insert(result).second;
      add_output(graph, result, is_own ? names_.at(result) : claim(graph.name() + "/output"));
    }
  }

  const Model& model_;
  onnx::GraphProto& main_;
  std::unordered_map<Value, std::string, ValueHash> names_;
  std::unordered_map<std::string, int> taken_;                  // With the last suffix that each has been given.
  std::unordered_map<std::int64_t, std::string> extent_names_;  // By the bits of their symbols.
  std::set<std::string> taken_extent_names_;
  std::vector<Tensor> initializers_;
  std::set<std::string> streams_;
  std::map<std::string, std::string> refused_;  // For each op, its first node.
};

}  // namespace

std::vector<Tensor> write_graph(const Model& model, onnx::GraphProto& graph) { return Writer(model, graph).write(); }

}  // namespace symgrad::detail::onnx_export
