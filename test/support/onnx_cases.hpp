// Exported models with their inputs and results, which tools/onnx/check_exports.py runs in ONNX Runtime.
#pragma once

#include <cstdlib>
#include <fstream>
#include <symgrad/interop/onnx/export/request.hpp>
#include <symgrad/symgrad.hpp>

namespace symgrad::test {

/// Some values of a graph, and what to feed for them, by the names of placeholders.
struct OnnxCase {
  Session session;
  std::map<std::string, Tensor> inputs;
  Outputs outputs;

  static std::string output_name(std::size_t i) { return fmt::format("result {}", i); }

  std::vector<Feed> feeds_in(const Graph& graph) const {
    std::vector<Feed> feeds;
    for (const auto& [name, tensor] : inputs) feeds.push_back({graph.output(name), tensor});
    return feeds;
  }

  std::vector<Tensor> run() const { return Session(session).run(feeds_in(session.graph()), outputs); }

  void write(const std::filesystem::path& path) const {
    detail::onnx_export::Request request = {.freeze = session};
    for (const Output& output : outputs) request.outputs.push_back({output_name(request.outputs.size()), output});
    for (const Feed& feed : feeds_in(session.graph())) request.kept.push_back(feed.target);
    detail::onnx_export::write_model(path, session.graph(), request);
  }

  /// Writes it into the folder that SYMGRAD_ONNX_CASES names, if any, or else why it was refused.
  void keep(std::string_view name) const {
    static int count = 0;
    const char* folder = std::getenv("SYMGRAD_ONNX_CASES");
    if (folder == nullptr) return;
    const std::string stem = fmt::format("{}/{:04}_{}", folder, count++, name);
    try {
      write(stem + ".onnx");
    } catch (const InvalidArgument& error) {
      std::ofstream(stem + ".refused") << error.what();
      return;
    }
    Safetensors expected;
    for (const Tensor& result : run()) expected.tensors.emplace(output_name(expected.tensors.size()), result);
    write_safetensors(stem + ".expected", expected);
    write_safetensors(stem + ".inputs", {inputs});
  }
};

}  // namespace symgrad::test
