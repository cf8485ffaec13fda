// A file holds only the value of a custom gradient, not its rule. These functions mark and find such nodes.
#include "lost_rules.hpp"

#include "../../autodiff/io/messages/graph_proto.hpp"
#include "export.hpp"

namespace symgrad {
namespace detail {
namespace {

constexpr const char* lost_rule_attr = "_symgrad_lost_rule";

// TensorFlow names the Python function of a tf.custom_gradient in an attr of its own.
bool has_lost_rule(const proto::NodeDef& node) {
  const auto rule = node.attr().find("_gradient_op_type");
  return node.attr().contains(lost_rule_attr) ||
         (rule != node.attr().end() && std::string_view(rule->second.s()).starts_with("CustomGradient"));
}

}  // namespace

void lower_custom_gradient(Exporter& exporter, NodeData& node) {
  exporter.write_as(node, exporter.inputs_of(node), node.op->expand);
  proto::NodeDef& value = *exporter.file().mutable_node()->rbegin();
  (*value.mutable_attr())[lost_rule_attr].set_b(true);
}

}  // namespace detail

std::vector<std::string> lost_gradient_rules(const GraphDef& graph_def) {
  const proto::GraphDef& file = detail::proto_of(graph_def);
  std::vector<std::string> names;
  for (const proto::NodeDef& node : file.node()) {
    if (detail::has_lost_rule(node)) names.push_back(node.name());
  }
  for (const proto::FunctionDef& function : file.library().function()) {
    for (const proto::NodeDef& node : function.node_def()) {
      if (detail::has_lost_rule(node)) names.push_back(function.signature().name() + '/' + node.name());
    }
  }
  return names;
}

}  // namespace symgrad
