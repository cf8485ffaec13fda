// Models for tests, in ONNX's own text form.
#pragma once

#include <onnx/defs/parser.h>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {

struct ModelFiles {
  /// `graph` is such as `g (float[2] x) => (float[2] y) { y = Relu(x) }`, and functions may follow it.
  static onnx::ModelProto parsed(const std::string& graph, int opset = 17) {
    const std::string text = fmt::format(R"(<ir_version: 8, opset_import: ["" : {}, "local" : 1]> {})", opset, graph);
    onnx::ModelProto model;
    const auto status = onnx::OnnxParser::Parse(model, text.c_str());
    INFO(status.ErrorMessage());
    REQUIRE(status.IsOK());
    return model;
  }

  std::filesystem::path saved(const onnx::ModelProto& model) const {
    return folder.write("model.onnx", model.SerializeAsString());
  }
  Graph imported(const std::string& graph, const ImportOptions& options = {}, int opset = 17) const {
    return import_onnx(saved(parsed(graph, opset)), options);
  }

  static Tensor run(const Output& value, const std::map<std::string, Tensor>& inputs) {
    std::vector<Feed> feeds;
    for (const auto& [name, tensor] : inputs) feeds.push_back({value.graph().output(name), tensor});
    Session session(value.graph());
    session.initialize_variables();
    return session.run(feeds, {value})[0];
  }
  static Tensor floats(const Doubles& values, const Shape& shape) { return tensor_of(DType::float32, values, shape); }
  static Tensor floats(const Doubles& values) { return floats(values, {values.size()}); }
  static std::ptrdiff_t count_of(const Graph& graph, std::string_view op) {
    return std::ranges::count(graph.nodes(), op, &Node::op_type);
  }

  TemporaryFolder folder;
};

}  // namespace symgrad::test
