// Compares with the tables in test/data/linalg.
#include <map>
#include <set>
#include <symgrad/autodiff/io/messages/graph_proto.hpp>

#include "matrices.hpp"
#include "support/files.hpp"
#include "support/json_tensors.hpp"

namespace symgrad::test {
namespace {

using Json = nlohmann::json;
using X = const Outputs&;

const std::map<std::string, Outputs (*)(X)> tabled_functions = {
    {"cholesky", [](X x) { return Outputs{cholesky(x[0])}; }},
    {"solve", [](X x) { return Outputs{solve(x[0], x[1])}; }},
    {"inverse", [](X x) { return Outputs{inverse(x[0])}; }},
    {"log_determinant", [](X x) { return Outputs{log_determinant(x[0]).log_abs}; }},
    {"triangular_solve", [](X x) { return Outputs{triangular_solve(x[0], x[1])}; }},
    {"cholesky_solve", [](X x) { return Outputs{cholesky_solve(x[0], x[1])}; }},
    {"qr", [](X x) { return Outputs{qr(x[0]).q, qr(x[0]).r}; }},
    {"eigh", [](X x) { return Outputs{eigh(x[0]).values, eigh(x[0]).vectors}; }},
    {"svd", [](X x) { return Outputs{svd(x[0]).u, svd(x[0]).s, svd(x[0]).v}; }},
    {"matrix_exp", [](X x) { return Outputs{matrix_exp(x[0])}; }},
    {"least_squares", [](X x) { return Outputs{least_squares(x[0], x[1])}; }},
};

Outputs weighted_gradients(const Outputs& ys, const Json& weights, const Outputs& xs) {
  Outputs terms;
  for (std::size_t i = 0; i < ys.size(); ++i)
    terms.push_back(reduce_sum(ys[i] * cast(ys[i].graph().constant(tensor_from(weights.at(i))), ys[i].dtype())));
  return Inputs(gradients(add_n(terms), xs)).outputs();
}

void check_table(const Json& table, DType dtype, bool is_exported) {
  Graph graph;
  Outputs xs;
  std::vector<Tensor> inputs;
  for (const Json& input : table.at("inputs")) {
    const Tensor value = tensor_from(input);
    inputs.push_back(tensor_of(dtype, doubles(value), value.shape()));
    xs.push_back(graph.placeholder(fmt::format("x{}", xs.size()), dtype, std::vector(2, any)));
  }
  Outputs results = tabled_functions.at(table.at("name"))(xs);
  const Outputs first = weighted_gradients(results, table.at("seeds"), xs);
  for (const Outputs& more : {first, weighted_gradients(first, table.at("directions"), xs)})
    results.insert(results.end(), more.begin(), more.end());

  ExportOptions options;
  for (const Output& result : results) options.outputs.push_back(result.node());
  const Graph used = is_exported ? import_graph_def(to_graph_def(graph, options)) : graph;
  std::vector<Feed> feeds;
  for (std::size_t i = 0; i < xs.size(); ++i) feeds.push_back({used.output(xs[i].name()), inputs[i]});
  for (Output& result : results) result = used.output(result.name());
  const std::vector<Tensor> found = Session(used).run(feeds, results);
  auto next = found.begin();
  for (const char* part : {"values", "first", "second"}) {
    INFO(part);
    for (const Json& expected : table.at(part))
      check_normwise(doubles(*next++), doubles(tensor_from(expected)), dtype == DType::float64 ? 1e-12 : 1e-4);
  }
}

TEST_CASE("values agree with SciPy, and first and second derivatives with JAX") {
  const Json tables = Json::parse(gunzipped(data_path("linalg/tables.json.gz")));
  std::set<std::string> names;
  for (const Json& table : tables) {
    INFO(table.at("name") << " of " << table.at("inputs").at(0).at("shape"));
    for (const DType dtype : {DType::float64, DType::float32}) check_table(table, dtype, false);
    INFO("exported");
    check_table(table, DType::float64, true);
    names.insert(table.at("name"));
  }
  CHECK(names.size() == tabled_functions.size());
}

// Its gradients are checked both as TensorFlow built them and as we do.
void check_graph(const Json& record) {
  const std::vector<std::string> fetches = record.at("fetches");
  ImportOptions options = {.outputs = fetches};
  for (const auto& feed : record.at("feeds").items()) options.outputs.push_back(feed.key());
  const Graph graph =
      import_graph_def(detail::parse_graph_def(record.at("graph").get<std::string>(), "table"), options);
  std::vector<Feed> feeds;
  Outputs results;
  for (const std::string& name : fetches) results.push_back(graph.output(name));
  for (const auto& feed : record.at("feeds").items()) {
    feeds.push_back({graph.output(feed.key()), tensor_from(feed.value())});
    results.push_back(slope_of(sin(results[0]), graph.output(feed.key())));
  }
  const std::vector<Tensor> found = Session(graph).run(feeds, results);
  for (std::size_t i = 0; i < fetches.size(); ++i) {
    const Tensor expected = tensor_from(record.at("expected").at(i));
    CHECK(found[i].shape() == expected.shape());
    check_normwise(doubles(found[i]), doubles(expected), 1e-11);
    if (i > 0) check_normwise(doubles(found[i + feeds.size()]), doubles(expected), 1e-11);
  }
}

TEST_CASE("TensorFlow's graphs of linear algebra give its answers") {
  const Json records = Json::parse(gunzipped(data_path("linalg/tensorflow.json.gz")));
  REQUIRE_FALSE(records.empty());
  for (const Json& record : records) {
    INFO(record.at("name"));
    CHECK_NOTHROW(check_graph(record));
  }
}

}  // namespace
}  // namespace symgrad::test
