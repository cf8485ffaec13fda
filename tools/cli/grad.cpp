#include <fmt/format.h>

#include <memory>
#include <symgrad/autodiff/io/context.hpp>
#include <symgrad/interop/tensorflow/differentiate.hpp>
#include <symgrad/interop/tensorflow/export.hpp>

#include "command.hpp"
#include "feeds.hpp"

namespace symgrad::cli {
namespace {

struct GradArguments {
  std::string graph;
  detail::FileGradients request;
  std::vector<std::string> feeds;
  std::string out;
};

void write_gradients(GradArguments& arguments) {
  const GraphDef file = read_graph_def(arguments.graph);
  // Only the ranks count, so that the result holds for any extents.
  for (const auto& [name, tensor] : read_feeds(arguments.feeds)) {
    arguments.request.shapes[name] = std::vector<std::int64_t>(tensor.shape().rank(), any);
  }
  write_graph_def(arguments.out, detail::differentiate(file, arguments.request));
  const std::vector<std::string> lost = lost_gradient_rules(file);
  if (lost.empty()) return;
  fmt::print(stderr, "warning: {}: the file lacks the custom gradient of {}{}; gradients follow the ops of its value\n",
             arguments.graph, detail::quote(lost[0]),
             lost.size() > 1 ? fmt::format(" and {} more", lost.size() - 1) : "");
}

}  // namespace

Command grad_command() {
  const auto arguments = std::make_shared<GradArguments>();
  detail::FileGradients& request = arguments->request;
  return {"grad",
          "Write a graph with its gradient nodes, for symgrad or TensorFlow to run",
          {{"GRAPH", "A GraphDef, binary or text", &arguments->graph, true},
           {"--of", "The value to differentiate; it is summed if it is not a scalar", &request.of, true},
           {"--seed", "A value of the same shape that weights that sum", &request.seed},
           {"--wrt", "A value X, whose dense gradient gets the name SCOPE/X", &request.wrt, true},
           {"--scope", "By default, gradients", &request.scope},
           {"--feed", "As for run. Needed only to tell ranks that the graph leaves unknown", &arguments->feeds},
           {"--out", "The file to write: text if it ends in .pbtxt, and otherwise binary", &arguments->out, true}},
          [arguments] { write_gradients(*arguments); }};
}

}  // namespace symgrad::cli
