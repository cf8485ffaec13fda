#include <memory>
#include <optional>
#include <set>
#include <symgrad/autodiff/io/file.hpp>
#include <symgrad/symgrad.hpp>

#include "command.hpp"
#include "feeds.hpp"
#include "translation.hpp"

namespace symgrad::cli {
namespace {

struct RunArguments {
  std::string graph;
  std::vector<std::string> feeds;
  std::vector<std::string> fetches;
  std::string out;
  std::string checkpoint;
  std::string watch;
  bool check_numerics = false;
  bool profile = false;
};

std::string label_for_feed(const ImportOptions& options) { return fmt::format("(feed {})", options.inputs.size() + 1); }

// ONNX passes axes and the like as inputs, and a graph can only be built once they are known.
bool may_settle_shapes(const Tensor& feed) {
  return !is_float(feed.dtype()) && feed.shape().rank() <= 1 && feed.size() <= detail::ValueType::most_values;
}

/// The part of a file's graph that the fetches need, narrowed to the shapes of the feeds.
class FedGraph {
 public:
  explicit FedGraph(const RunArguments& arguments) {
    const SourceModel source(arguments.graph, arguments.checkpoint);
    std::set<std::string> placeholders(source.inputs.begin(), source.inputs.end());
    for (const GraphDef::NodeDef& node : source.graph_def.value_or(GraphDef()).nodes()) {
      if (node.op == "Placeholder") placeholders.insert(node.name);
    }
    const std::map<std::string, Tensor> tensors = source.feeds(arguments.feeds);
    ImportOptions options = {.into = graph_, .outputs = arguments.fetches};
    std::vector<std::string> fed;
    for (const auto& [name, tensor] : tensors) {
      if (!source.graph_def && may_settle_shapes(tensor)) {
        options.inputs[name] = graph_.constant(tensor).named(label_for_feed(options));
        continue;
      }
      fed.push_back(name);
      if (placeholders.contains(name)) {
        options.shapes[name] = tensor.shape();
        options.outputs.push_back(name);
      } else {
        // Whatever would compute the value is left out, so it may hold unsupported ops.
        const DType dtype = detail::arithmetic_dtype(tensor.dtype());
        options.inputs[name] = graph_.placeholder(label_for_feed(options), dtype, tensor.shape());
      }
    }
    source.import(options);
    replaced_ = options.inputs;
    for (const std::string& name : fed) {
      const Tensor& stored = tensors.at(name);
      const bool fits = stored.dtype() == value(name).dtype();
      feeds_.push_back({value(name), fits ? stored : stored.cast(detail::arithmetic_dtype(stored.dtype()))});
    }
  }

  const Graph& graph() const { return graph_; }
  const std::vector<Feed>& feeds() const { return feeds_; }

  Output value(const std::string& name) const {
    const auto found = replaced_.find(replaced_.contains(name) ? name : short_name(name));
    return found != replaced_.end() ? found->second : graph_.output(name);
  }
  bool has_no_value(const std::string& name) const {
    return name.find(':') == std::string::npos && !replaced_.contains(name) && graph_.node(name).outputs().empty();
  }

 private:
  Graph graph_;
  std::map<std::string, Output> replaced_;
  std::vector<Feed> feeds_;
};

void run_graph(const RunArguments& arguments) {
  const FedGraph model(arguments);
  std::vector<std::string> names;
  Outputs fetches;
  std::vector<Operation> targets;
  for (const std::string& name : arguments.fetches) {
    if (model.has_no_value(name)) {
      targets.push_back(model.graph().node(name));
    } else {
      names.push_back(name);
      fetches.push_back(model.value(name));
    }
  }
  Session session(model.graph(), {.check_numerics = arguments.check_numerics});
  // The file may hold an optimizer's state and other variables that the fetches do not need.
  if (!arguments.checkpoint.empty()) restore_checkpoint(session, arguments.checkpoint, {.allow_unused = true});
  session.initialize_variables();

  RunOptions options;
  if (!arguments.watch.empty())
    debug::watch_graph(options, model.graph(), {.debug_urls = {"file://" + arguments.watch}});
  std::optional<Profiler> profiler;
  if (arguments.profile) profiler.emplace();
  const std::vector<Tensor> results = session.run(model.feeds(), fetches, targets, options);

  Safetensors out;
  for (std::size_t i = 0; i < names.size(); ++i) {
    out.tensors[names[i]] = results[i];
    if (arguments.out.empty())
      fmt::print("{}: {}{}\n{}\n", names[i], results[i].dtype(), results[i].shape(), results[i]);
  }
  if (profiler) fmt::print("{}", profiler->profile().table());
  if (arguments.out.empty()) return;
  write_safetensors(arguments.out, out);
  if (const std::string extension = detail::lowercase_extension(arguments.out);
      extension == ".npy" || extension == ".npz")
    fmt::print(stderr, "warning: {}: --out writes safetensors, which numpy.load cannot read\n", arguments.out);
}

}  // namespace

Command run_command() {
  const auto arguments = std::make_shared<RunArguments>();
  return {"run",
          "Run a graph, and print or save what is fetched",
          {{"GRAPH", "A GraphDef, binary or text, or an .onnx model", &arguments->graph, true},
           {"--feed", feed_help, &arguments->feeds},
           {"--fetch", "A value, as NODE or NODE:SLOT, or a node to run for its effect", &arguments->fetches, true},
           {"--out", "Save the values in this .safetensors file instead of printing them", &arguments->out},
           {"--checkpoint", "Take the variables from this .safetensors or .npz file, not from their initializers",
            &arguments->checkpoint},
           {"--watch", "Dump every tensor into this folder, for the command dump", &arguments->watch},
           {"--check-numerics", "Fail if a result holds inf or NaN, and name the node that made it",
            &arguments->check_numerics},
           {"--profile", "Print where the time went", &arguments->profile}},
          [arguments] { run_graph(*arguments); }};
}

}  // namespace symgrad::cli
