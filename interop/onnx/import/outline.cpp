#include "../outline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "../../../autodiff/io/messages/graph_proto.hpp"
#include "model_file.hpp"
#include "node_order.hpp"

namespace symgrad::detail {

GraphDef onnx_outline(const std::filesystem::path& path) {
  const auto model = onnx_import::read_model(path);
  proto::GraphDef outline;
  std::unordered_map<std::string_view, std::string> references;
  std::unordered_set<std::string> taken;
  // A GraphDef gives a colon and a caret other meanings, and a first slash would open a scope without a name.
  const auto add = [&](std::string name, const std::string& op) {
    std::ranges::replace_if(name, [](char letter) { return letter == ':' || letter == '^'; }, '_');
    name.erase(0, name.find_first_not_of('/'));
    if (name.empty()) name = "_";
    while (!taken.insert(name).second) name += fmt::format("_{}", outline.node_size());
    proto::NodeDef& def = *outline.add_node();
    def.set_name(name);
    def.set_op(op);
    return name;
  };
  const auto add_source = [&](const std::string& name, const std::string& op) {
    if (!references.contains(name)) references[name] = add(name, op);
  };
  for (const onnx::TensorProto& initializer : model->graph().initializer())
    add_source(initializer.name(), "Initializer");
  for (const onnx::ValueInfoProto& input : model->graph().input()) add_source(input.name(), "Input");
  int place = outline.node_size();
  for (const onnx::NodeProto& node : model->graph().node()) {
    const std::string name = add(node.output_size() > 0 ? node.output(0) : node.name(), node.op_type());
    for (int slot = 0; slot < node.output_size(); ++slot)
      references[node.output(slot)] = fmt::format("{}:{}", name, slot);
  }
  for (const onnx::NodeProto& node : model->graph().node()) {
    proto::NodeDef& def = *outline.mutable_node(place++);
    for (const std::string_view input : onnx_import::names_read_by(node)) {
      const auto found = references.find(input);
      if (!input.empty() && found != references.end()) def.add_input(found->second);
    }
  }
  return make_graph_def(std::move(outline), path.string());
}

}  // namespace symgrad::detail
