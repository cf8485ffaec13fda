#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <symgrad/autodiff/io/context.hpp>
#include <symgrad/gradients/gradients.hpp>
#include <symgrad/interop/onnx/import.hpp>
#include <symgrad/interop/tensorflow/differentiate.hpp>

#include "command.hpp"
#include "feeds.hpp"
#include "translation.hpp"

namespace symgrad::cli {
namespace {

struct GradArguments {
  std::string graph;
  detail::FileGradients request;
  std::vector<std::string> feeds;
  std::string out;
  std::string checkpoint;
};

// Exports the imported graph with its gradients. Only from GraphDef to GraphDef are the file's nodes kept instead.
void translate_with_gradients(const SourceModel& source, const GradArguments& arguments) {
  const detail::FileGradients& request = arguments.request;
  std::vector<std::string> names = source.outputs;
  if (source.graph_def) names.push_back(request.of);
  ImportOptions options = {.shapes = request.shapes, .outputs = names};
  options.outputs.insert(options.outputs.end(), request.wrt.begin(), request.wrt.end());
  options.outputs.push_back(request.of);
  if (!request.seed.empty()) options.outputs.push_back(request.seed);
  const Graph graph = source.import_with_inputs(options);

  detail::with_context(source.path, [&] {
    std::vector<NamedOutput> outputs;
    for (const std::string& name : names) outputs.push_back({name, graph.output(name)});
    Outputs xs;
    for (const std::string& name : request.wrt) xs.push_back(graph.output(name));
    GradientOptions weights;
    if (!request.seed.empty()) weights.seed = graph.output(request.seed);
    const std::vector<Gradient> found = gradients(graph.output(request.of), xs, weights);
    for (std::size_t i = 0; i < xs.size(); ++i) {
      const std::string name = request.scope + '/' + (source.graph_def ? short_name(request.wrt[i]) : request.wrt[i]);
      if (std::ranges::count(options.outputs, name) + std::ranges::count(source.inputs, name) > 0) {
        throw InvalidArgument(fmt::format("it already has a value {}; choose another scope", detail::quote(name)));
      }
      outputs.push_back({name, found[i].dense()});
    }
    write_translation(arguments.out, graph, outputs, xs, arguments.checkpoint);
  });
}

void write_gradients(GradArguments& arguments) {
  const SourceModel source(arguments.graph, arguments.checkpoint);
  // Only the ranks count, so that the result holds for any extents.
  arguments.request.shapes = source.shapes_of_feeds(arguments.feeds, false);
  if (source.graph_def && !detail::is_onnx_path(arguments.out) && arguments.checkpoint.empty()) {
    for (const auto& [name, tensor] : source.feeds(arguments.feeds))
      arguments.request.fed[name] = detail::arithmetic_dtype(tensor.dtype());
    write_graph_def(arguments.out, detail::differentiate(*source.graph_def, arguments.request));
  } else {
    translate_with_gradients(source, arguments);
  }
  warn_of_lost_rules(source);
}

}  // namespace

Command grad_command() {
  const auto arguments = std::make_shared<GradArguments>();
  detail::FileGradients& request = arguments->request;
  return {"grad",
          "Write a graph with its gradient nodes, for symgrad or another engine to run",
          {{"GRAPH", "An ONNX model if it ends in .onnx, and otherwise a GraphDef", &arguments->graph, true},
           {"--of", "The value to differentiate; it is summed if it is not a scalar", &request.of, true},
           {"--seed", "A value of the same shape that weights that sum", &request.seed},
           {"--wrt", "A value X, whose dense gradient gets the name SCOPE/X", &request.wrt, true},
           {"--scope", "By default, gradients", &request.scope},
           {"--feed", "As for run. Needed only to tell ranks that the graph leaves unknown", &arguments->feeds},
           {"--checkpoint", checkpoint_help, &arguments->checkpoint},
           {"--out", out_help, &arguments->out, true}},
          [arguments] { write_gradients(*arguments); }};
}

}  // namespace symgrad::cli
