// What the fuzzers do with the bytes of a file. A target may throw symgrad::Error, and must not fail in any other way.
#pragma once

#include <limits>
#include <map>
#include <symgrad/autodiff/graph/body.hpp>
#include <symgrad/interop/onnx/outline.hpp>
#include <symgrad/symgrad.hpp>

#include "support/files.hpp"

namespace symgrad::test {

// Anything else could take long or much memory, and rightly so.
inline bool is_cheap_to_run(const Graph& graph) {
  for (const detail::NodeData& node : detail::Handles::graph(graph).nodes) {
    if (node.op->name == "While" || node.op->name == "Scan") return false;
    for (const detail::ValueType& type : node.outputs) {
      const Shape shape = to_shape(type.shape);
      if (!shape.is_known() || shape.elements() > 4096 || (shape.rank() > 0 && std::ranges::max(shape) > 4096))
        return false;
    }
  }
  return true;
}

/// Every element that is fed is `number`.
inline void run_on(int number, const Graph& graph) {
  std::vector<Feed> feeds;
  Outputs fetches;
  for (const Node& node : graph.nodes()) {
    if (node.op_type() == "Placeholder") {
      const Output x = node.outputs()[0];
      const auto filled = [&]<class T>(T) {
        return Tensor::from(std::vector<T>(x.shape().elements(), static_cast<T>(number)), x.shape());
      };
      feeds.push_back({x, detail::with_element(x.dtype(), filled)});
    }
    std::ranges::copy(node.outputs(), std::back_inserter(fetches));
  }
  Session session(graph, {.threads = 1});
  session.initialize_variables();
  session.run(feeds, fetches);
}

inline void use_imported(const Graph& graph) {
  Outputs floats;
  for (const Node& node : graph.nodes()) {
    std::ranges::copy_if(node.outputs(), std::back_inserter(floats),
                         [](const Output& x) { return is_float(x.dtype()); });
  }
  if (is_cheap_to_run(graph)) run_on(1, graph);
  if (!floats.empty()) gradients(floats.back(), {floats.front()});
  to_graph_def(graph);
  if (!is_cheap_to_run(graph)) return;
  for (const int number : {1, 0, -1, 3, std::numeric_limits<int>::max()}) {
    try {
      run_on(number, graph);
    } catch (const InvalidArgument&) {
      continue;  // As an index or an axis, it may well be out of range.
    }
  }
}

inline void fuzz_graph(const std::filesystem::path& path) {
  const GraphDef file = read_graph_def(path);
  to_dot(file);
  use_imported(import_graph_def(file, {.max_constant_bytes = 1 << 20}));
}

inline void fuzz_onnx(const std::filesystem::path& path) {
  to_dot(detail::onnx_outline(path));
  const Graph graph = import_onnx(path, {.max_constant_bytes = 1 << 20});
  use_imported(graph);
  export_onnx(path.parent_path() / "written.onnx", graph);
}

inline void fuzz_checkpoint(const std::filesystem::path& path) {
  Graph graph;
  const Variable w = graph.variable<float>("w", {2, 3}, init::zeros());
  (void)Adam().minimize(gather(w, {0}));
  Session session(graph, {.threads = 1});
  restore_checkpoint(session, path, {.allow_missing = true, .allow_unused = true});
  state_report(path);
}

inline void fuzz_dump(const std::filesystem::path& path) {
  const TemporaryFolder root;
  std::filesystem::create_directory(root / "_tfdbg_device_cpu");
  std::filesystem::copy_file(path, root / "_tfdbg_device_cpu/_tfdbg_graph_1");
  try {
    debug::has_inf_or_nan({}, debug::load_tensor_from_event_file(path));
  } catch (const DataLoss&) {
    debug::reconstruct_non_debug_graph_def(debug::DebugDumpDir(root.path()).partition_graph().value());
  }
}

using FuzzTarget = void (*)(const std::filesystem::path&);

inline const std::map<std::string, FuzzTarget>& fuzz_targets() {
  static const std::map<std::string, FuzzTarget> targets = {
      {"checkpoint", fuzz_checkpoint},
      {"dump", fuzz_dump},
      {"graph", fuzz_graph},
      {"idx", [](const std::filesystem::path& path) { to_string(read_idx(path)); }},
      {"npy", [](const std::filesystem::path& path) { to_string(read_npy(path, {.widen = true})); }},
      {"onnx", fuzz_onnx},
      {"safetensors", [](const std::filesystem::path& path) { read_safetensors(path, {.widen = true}); }}};
  return targets;
}

/// False if the target refuses the bytes.
inline bool is_accepted(FuzzTarget target, std::string_view bytes) {
  static const TemporaryFolder folder;
  try {
    target(folder.write("input", bytes));
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace symgrad::test
