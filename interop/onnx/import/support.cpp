#include "support.hpp"

#include "../../../autodiff/io/context.hpp"
#include "adapter.hpp"
#include "model_file.hpp"

namespace symgrad::detail::onnx_import {
namespace {

constexpr int newest_opset = 27;

bool lists(std::string_view words, std::string_view word) {
  for (std::size_t start = 0; start < words.size();) {
    const std::size_t end = std::min(words.find(' ', start), words.size());
    if (words.substr(start, end - start) == word) return true;
    start = end + 1;
  }
  return false;
}

class SupportCheck {
 public:
  explicit SupportCheck(const LocalFunctions& functions) : functions_(functions) {}

  void check_nodes(const std::vector<const onnx::NodeProto*>& nodes) {
    for (const onnx::NodeProto* node : nodes) pending_.emplace_back(node, functions_.model_opset());
    for (std::size_t i = 0; i < pending_.size(); ++i) check_node(*pending_[i].first, pending_[i].second);
  }

  void check_type(std::int64_t type, const std::string& user) {
    if (!dtype_from_onnx(type)) found.add("the type " + onnx_type_name(type), user);
  }

  void check_interface(const onnx::ValueInfoProto& value, std::string_view role) {
    const std::string user = fmt::format("{} {}", role, quote(value.name()));
    if (value.type().has_tensor_type()) return check_type(value.type().tensor_type().elem_type(), user);
    found.add(fmt::format("an {} that is not a tensor", role), user);
  }

  void check_initializers(const onnx::GraphProto& graph, const std::function<bool(const std::string&)>& is_needed) {
    for (const onnx::TensorProto& tensor : graph.initializer()) {
      if (is_needed(tensor.name())) check_type(tensor.data_type(), "initializer " + quote(tensor.name()));
    }
    for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer()) {
      const std::string& name = tensor.values().name();
      if (is_needed(name)) found.add("a sparse tensor", "initializer " + quote(name));
    }
  }

  Unsupported found;

 private:
  void check_node(const onnx::NodeProto& node, int opset) {
    const LocalFunction* function = functions_.find(node);
    if (function == nullptr) {
      check_op(node, opset);
    } else if (seen_.insert(function).second) {
      for (const onnx::NodeProto& inner : function->proto->node()) pending_.emplace_back(&inner, function->opset);
    }
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_t()) check_type(attribute.t().data_type(), user(node));
      check_initializers(attribute.g(), [](const std::string&) { return true; });
      for (const onnx::NodeProto& inner : attribute.g().node()) pending_.emplace_back(&inner, opset);
    }
  }

  void check_op(const onnx::NodeProto& node, int opset) {
    const auto lacks = [&](std::string_view detail) {
      found.add(printable(node.op_type()).append(detail), user(node));
    };
    if (!is_onnx_domain(node.domain())) return lacks(" of the domain " + printable(node.domain()));
    const Adapter* adapter = find_adapter(node.op_type());
    if (adapter == nullptr) return lacks("");
    if (opset > newest_opset)
      return found.add(fmt::format("opset {} (the newest is {})", opset, newest_opset), user(node));
    if (opset < adapter->first_opset) return lacks(fmt::format(" of opset {} (export with 11 or later)", opset));
    if (node.input_size() > adapter->most_inputs) lacks(fmt::format(" with {} inputs", node.input_size()));
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (!lists(adapter->attributes, attribute.name())) {
        lacks(" with the attribute " + printable(attribute.name()));
      } else if (attribute.name() == adapter->dtype_attribute && attribute.has_i()) {
        check_type(attribute.i(), user(node));
      }
    }
  }

  static std::string user(const onnx::NodeProto& node) { return "node " + quote(name_of(node)); }

  const LocalFunctions& functions_;
  std::vector<std::pair<const onnx::NodeProto*, int>> pending_;  // With their opsets.
  std::unordered_set<const LocalFunction*> seen_;
};

}  // namespace

Unsupported find_unsupported(const onnx::GraphProto& graph, const NeededPart& part, const LocalFunctions& functions,
                             const ImportOptions& options) {
  const auto is_needed = [&](const std::string& name) {
    return part.names.contains(name) && !options.inputs.contains(name);
  };
  SupportCheck check(functions);
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (is_needed(input.name())) check.check_interface(input, "input");
  }
  check.check_initializers(graph, is_needed);
  check.check_nodes(part.nodes);
  // Some writers leave out the type of an output.
  for (const onnx::ValueInfoProto& output : graph.output()) {
    const bool is_stated = output.type().has_tensor_type() ? output.type().tensor_type().elem_type() != 0
                                                           : output.type().ByteSizeLong() > 0;
    if (is_stated && is_needed(output.name())) check.check_interface(output, "output");
  }
  return std::move(check.found);
}

}  // namespace symgrad::detail::onnx_import
