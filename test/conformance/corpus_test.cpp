// Runs test/data/conformance, with the extents that each graph leaves unknown still unknown.
#include <cmath>
#include <sstream>
#include <symgrad/autodiff/io/messages/graph_proto.hpp>
#include <symgrad/interop/tensorflow/differentiate.hpp>
#include <symgrad/symgrad.hpp>

#include "support/catch.hpp"
#include "support/emitter.hpp"
#include "support/files.hpp"
#include "support/json_tensors.hpp"

namespace symgrad::test {
namespace {

using Json = nlohmann::json;

std::vector<Tensor> run_file(const GraphDef& file, const Json& feeds, const std::vector<std::string>& fetches,
                             bool optimize) {
  ImportOptions options = {.outputs = fetches};
  for (const auto& feed : feeds.items()) options.outputs.push_back(feed.key());
  const Graph graph = import_graph_def(file, options);
  std::vector<Feed> fed;
  for (const auto& feed : feeds.items()) fed.push_back({graph.output(feed.key()), tensor_from(feed.value())});
  Outputs outputs;
  for (const std::string& name : fetches) outputs.push_back(graph.output(name));
  return Session(graph, {.threads = 1, .optimize = optimize}).run(fed, outputs);
}

// Empty if they agree.
std::string difference(const Tensor& got, const Json& expected) {
  const Tensor want = tensor_from(expected);
  if (got.dtype() != want.dtype() || got.shape() != want.shape()) {
    return fmt::format("{}{} for {}{}", got.dtype(), got.shape(), want.dtype(), want.shape());
  }
  if (!is_float(want.dtype())) return detail::same_bits(got, want) ? "" : fmt::format("{} for {}", got, want);
  const double absolute = expected.value("atol", 0.0);
  const double relative = expected.value("rtol", 0.0);
  for (std::int64_t i = 0; i < want.size(); ++i) {
    const double a = detail::element_as_double(got, i);
    const double b = detail::element_as_double(want, i);
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    if (std::isfinite(b) && std::abs(a - b) <= absolute + relative * std::abs(b)) continue;
    return fmt::format("element {} is {}, not {}", i, a, b);
  }
  return "";
}

void expect_values(const GraphDef& file, const Json& feeds, const Json& expected, const std::string& prefix) {
  std::vector<std::string> names;
  for (const auto& entry : expected.items()) names.push_back(prefix + entry.key());
  for (const bool optimize : {true, false}) {
    const std::vector<Tensor> results = run_file(file, feeds, names, optimize);
    auto result = results.begin();
    for (const auto& entry : expected.items()) {
      INFO(prefix << entry.key() << ", passes " << optimize);
      CHECK(difference(*result++, entry.value()) == "");
    }
    if (!optimize || !has_emitter()) continue;
    const WithoutEmitter interpreted;
    CHECK(std::ranges::equal(run_file(file, feeds, names, true), results, detail::same_bits));
  }
}

void check_case(const Json& test) {
  GraphDef file = detail::parse_graph_def(test.at("graph").get<std::string>(), test.at("name"));
  const bool must_fail = test.contains("error");
  const Json& valid = must_fail ? test.at("control") : test;
  expect_values(file, valid.at("feeds"), valid.at("expected"), "");
  for (const auto& [stage, scope] : {std::pair("gradient", "D"), std::pair("second", "H")}) {
    if (!test.contains(stage)) continue;
    const Json& request = test.at(stage);
    const std::string seed = request.at("seed").is_null() ? "" : request.at("seed").get<std::string>();
    file = detail::differentiate(file, {request.at("of"), seed, request.at("wrt"), scope});
    expect_values(file, test.at("feeds"), request.at("expected"), std::string(scope) + '/');
  }
  if (must_fail) CHECK_THROWS_AS(run_file(file, test.at("feeds"), test.at("fetch"), true), Error);
}

TEST_CASE("values, gradients, second gradients and refusals agree with the corpus") {
  int cases = 0;
  for (const auto& entry : std::filesystem::directory_iterator(data_path("conformance"))) {
    if (entry.path().extension() != ".gz") continue;
    std::istringstream lines(gunzipped(entry.path()));
    for (std::string line; std::getline(lines, line); ++cases) {
      const Json test = Json::parse(line);
      INFO(test.at("name").get<std::string>());
      CHECK_NOTHROW(check_case(test));
    }
  }
  CHECK(cases == 1638);
}

}  // namespace
}  // namespace symgrad::test
