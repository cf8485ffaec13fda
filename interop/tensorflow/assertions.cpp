#include "assertions.hpp"

#include "../../autodiff/io/context.hpp"
#include "../../ops/elementwise/check.hpp"
#include "../../ops/op_table.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "attr_proto.hpp"

namespace symgrad::detail {
namespace {

std::string assertion_message(const NodeIndex& index, int assertion) {
  std::string message = "assertion failed";
  const char* separator = ": ";
  for (const int text : index.texts(assertion)) {
    const auto value = index[text].attr().find("value");
    if (value == index[text].attr().end()) continue;
    for (const auto& part : value->second.tensor().string_val()) {
      if (!part.empty()) message += std::exchange(separator, " ") + printable(part);
    }
  }
  return message;
}

}  // namespace

NodeData& import_assert(Importer& importer, PendingNode& node) {
  importer.require_inputs(node, 1);
  node.inputs.push_back(node.inputs[0]);
  NodeData& check = importer.add(node, *standard_ops().find("Checked"),
                                 {{"message", assertion_message(importer.index(), node.index)}});
  importer.note_assertion({&check});
  return check;
}

void lower_checked(Exporter& exporter, NodeData& node) {
  const auto& message = get_attr<std::string>(node, "message");
  const std::vector<Exporter::Written> inputs = exporter.inputs_of(node);
  if (!node.inputs[1].type().shape.empty()) {  // Assert takes a scalar.
    return exporter.write_as(node, inputs, [&](const Node& copy) {
      return Outputs{checked(copy.inputs()[0], reduce_all(copy.inputs()[1]), message)};
    });
  }
  const std::string& name = exporter.name_of(node);
  proto::NodeDef& text = exporter.add(exporter.claim(name + "/message"), "Const", {});
  (*text.mutable_attr())["dtype"].set_type(proto::DT_STRING);
  proto::TensorProto& value = *(*text.mutable_attr())["value"].mutable_tensor();
  value.set_dtype(proto::DT_STRING);
  value.add_string_val(message);

  proto::NodeDef& check = exporter.add(exporter.claim(name + "/Assert"), "Assert", {inputs[1].reference, text.name()});
  (*check.mutable_attr())["T"].mutable_list()->add_type(proto::DT_STRING);

  proto::NodeDef& result = exporter.add(name, "Identity", {inputs[0].reference, as_control(check.name())});
  (*result.mutable_attr())["T"].set_type(to_proto(node.outputs[0].dtype));
  exporter.add_controls(node, result);
  exporter.bind_outputs(node, name);
}

}  // namespace symgrad::detail
