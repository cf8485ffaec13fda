// Small models from each of PyTorch's exporters; see test/data/onnx/README.md.
#include <symgrad/autodiff/compiler/compile.hpp>
#include <symgrad/autodiff/compiler/simplify.hpp>
#include <symgrad/autodiff/graph/body.hpp>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

struct Exported {
  explicit Exported(const std::string& name)
      : expected(read_safetensors(data_path("onnx/" + name.substr(0, name.find('.')) + ".safetensors")).tensors) {
    const auto is_weight = [&](const std::string& key) { return expected.contains("gradients/" + key); };
    graph = import_onnx(data_path("onnx/" + name + ".onnx"), {.thaw = is_weight});
    for (const Gradient& gradient : gradients(graph.output("loss"), graph.trainable_variables()))
      results.push_back(gradient);
    results.push_back(graph.output("loss"));
  }

  // Counted after the target-independent passes, among the values that have a batch axis.
  std::ptrdiff_t count_of(std::string_view op) const {
    detail::Request request = {{detail::Handles::value(graph.output("x"))}, {}, {}};
    for (const Output& result : results) request.fetches.push_back(detail::Handles::value(result));
    const detail::Program program =
        detail::simplify(detail::program_for(request, {request.feeds[0].type()}).program, {});
    const detail::NeededNodes needed = detail::needed_nodes({program.graph, {}, program.results});
    return std::ranges::count_if(program.graph->nodes, [&](const detail::NodeData& node) {
      return needed.contains(node) && node.op->name == op && !to_shape(node.outputs[0].shape).is_known();
    });
  }

  std::map<std::string, Tensor> expected;
  Graph graph;
  Outputs results;
};

TEST_CASE("PyTorch's models give its loss and gradients, on a batch size that the export did not see") {
  int models = 0;
  for (const auto& entry : std::filesystem::directory_iterator(data_path("onnx"))) {
    if (entry.path().extension() != ".onnx") continue;
    INFO(entry.path().filename());
    const Exported model(entry.path().stem().string());
    Session session(model.graph);
    session.initialize_variables();
    const std::vector<Tensor> results = session.run({{model.graph.output("x"), model.expected.at("x")}}, model.results);
    check_close(results.back(), doubles(model.expected.at("loss")));
    const std::vector<Variable> weights = model.graph.trainable_variables();
    CHECK(std::ssize(weights) == std::ssize(model.expected) - 2);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      INFO(weights[i].name());
      check_close(results[i], doubles(model.expected.at("gradients/" + weights[i].name())), 1e-3, 1e-5);
    }
    ++models;
  }
  CHECK(models == 6);
}

TEST_CASE("a channels-first model transposes only its input, and a transformer runs as the library's own ops") {
  for (const std::string exporter : {"dynamo", "torchscript"}) {
    INFO(exporter);
    CHECK(Exported("images." + exporter).count_of("Transpose") == 1);
    const Exported text("text." + exporter);
    CHECK(text.count_of("AttentionGrad") == 1);
    CHECK(text.count_of("GeluErfGrad") == 1);
    CHECK(text.count_of("Softmax") == 0);
  }
}

}  // namespace
}  // namespace symgrad::test
