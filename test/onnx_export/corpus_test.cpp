// The graphs of test/data/conformance have every dtype, and the edge cases of their ops.
#include <sstream>
#include <symgrad/autodiff/io/messages/graph_proto.hpp>

#include "support/json_tensors.hpp"
#include "support/onnx_round_trip.hpp"

namespace symgrad::test {
namespace {

OnnxCase case_of_corpus(const nlohmann::json& test) {
  const nlohmann::json& valid = test.contains("error") ? test.at("control") : test;
  const Graph graph = import_graph_def(detail::parse_graph_def(test.at("graph").get<std::string>(), test.at("name")));
  OnnxCase made = {Session(graph, {.threads = 1, .optimize = false}), {}, {}};
  for (const auto& feed : valid.at("feeds").items()) made.inputs[feed.key()] = tensor_from(feed.value());
  for (const auto& entry : valid.at("expected").items()) made.outputs.push_back(graph.output(entry.key()));
  if (!test.contains("gradient")) return made;
  const nlohmann::json& request = test.at("gradient");
  Outputs xs;
  for (const std::string name : request.at("wrt")) xs.push_back(graph.output(name));
  for (const Gradient& gradient : gradients(graph.output(request.at("of").get<std::string>()), xs)) {
    made.outputs.push_back(gradient.dense());
  }
  return made;
}

TEST_CASE("the corpus's values and gradients come back from ONNX") {
  int cases = 0;
  for (const auto& entry : std::filesystem::directory_iterator(data_path("conformance"))) {
    if (entry.path().extension() != ".gz") continue;
    std::istringstream lines(gunzipped(entry.path()));
    for (std::string line; std::getline(lines, line); ++cases) {
      const nlohmann::json test = nlohmann::json::parse(line);
      INFO(test.at("name").get<std::string>());
      CHECK_NOTHROW(check_round_trip("corpus", case_of_corpus(test)));
    }
  }
  CHECK(cases == 1638);
}

}  // namespace
}  // namespace symgrad::test
