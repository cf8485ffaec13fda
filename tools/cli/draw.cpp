#include <memory>
#include <symgrad/interop/onnx/outline.hpp>
#include <symgrad/symgrad.hpp>

#include "command.hpp"

namespace symgrad::cli {
namespace {

struct DrawArguments {
  std::string graph;
  std::string out;
  DrawOptions options;
};

void draw_file(const DrawArguments& arguments) {
  const bool is_onnx = detail::is_onnx_path(arguments.graph);
  const GraphDef graph = is_onnx ? detail::onnx_outline(arguments.graph) : read_graph_def(arguments.graph);
  if (arguments.out.empty()) return fmt::print("{}", to_dot(graph, arguments.options));
  draw(graph, arguments.out, arguments.options);
}

}  // namespace

Command draw_command() {
  const auto arguments = std::make_shared<DrawArguments>();
  return {"draw",
          "Print a graph as DOT, or make a picture of it with Graphviz",
          {{"GRAPH", "A GraphDef, binary or text, or an .onnx model, with any ops", &arguments->graph, true},
           {"--out", "The file to write: .svg, .png, .pdf, .dot or .gv", &arguments->out},
           {"--collapse", "A scope to draw as one node", &arguments->options.collapse},
           {"--depth", "Collapse every scope that lies inside this many others", &arguments->options.depth}},
          [arguments] { draw_file(*arguments); }};
}

}  // namespace symgrad::cli
