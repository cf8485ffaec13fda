#include <memory>
#include <symgrad/autodiff/io/context.hpp>

#include "command.hpp"
#include "translation.hpp"

namespace symgrad::cli {
namespace {

struct ConvertArguments {
  std::string in;
  std::string out;
  std::vector<std::string> outputs;
  std::vector<std::string> feeds;
  bool fixes_extents = false;
  std::string checkpoint;
};

void convert(const ConvertArguments& arguments) {
  if (arguments.fixes_extents && arguments.feeds.empty()) throw WrongCall("--fixed needs --feed");
  const SourceModel source(arguments.in, arguments.checkpoint);
  const std::vector<std::string> names = arguments.outputs.empty() ? source.outputs : arguments.outputs;
  const ImportOptions options = {.shapes = source.shapes_of_feeds(arguments.feeds, arguments.fixes_extents),
                                 .outputs = names};
  const Graph graph = arguments.outputs.empty() ? source.import_with_inputs(options) : source.import(options);
  std::vector<NamedOutput> outputs;
  for (const std::string& name : names) outputs.push_back({name, graph.output(name)});
  if (names.empty()) {
    for (const Output& value : detail::onnx_export::default_outputs(graph)) {
      outputs.push_back({detail::onnx_export::name_in_file(value), value});
    }
  }
  if (outputs.empty()) throw InvalidArgument(arguments.in + ": it has no output; name the values with --outputs");
  detail::with_context(arguments.in,
                       [&] { write_translation(arguments.out, graph, outputs, {}, arguments.checkpoint); });
}

}  // namespace

Command convert_command() {
  const auto arguments = std::make_shared<ConvertArguments>();
  return {
      "convert",
      "Write an ONNX model as a GraphDef, or a GraphDef as an ONNX model",
      {{"IN", "An ONNX model if it ends in .onnx, and otherwise a GraphDef", &arguments->in, true},
       {"OUT", out_help, &arguments->out, true},
       {"--outputs", "By default, a model's own, or the values of a GraphDef that nothing reads", &arguments->outputs},
       {"--feed", "As for run. Needed only to tell ranks that the graph leaves unknown", &arguments->feeds},
       {"--fixed", "Give the inputs the very extents of the feeds", &arguments->fixes_extents},
       {"--checkpoint", checkpoint_help, &arguments->checkpoint}},
      [arguments] { convert(*arguments); }};
}

}  // namespace symgrad::cli
