// The graph is written by tools/tensorflow/sampling.py.
#include "statistics.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

struct Imported {
  Graph graph = import_graph_def(read_graph_def(data_path("sampling/tensorflow.pb")));

  Output out(const std::string& name) const { return graph.output("out/" + name); }
  Doubles run(const Output& result) const {
    const std::vector<Feed> feeds = {{graph.output("x"), Tensor::from<double>({2, -1, 2, 0, 3, 1}, {2, 3})},
                                     {graph.output("alpha"), Tensor::from<double>({0.5, 3, 9}, {3})},
                                     {graph.output("high"), 5}};
    return doubles(Session(graph).run(feeds, {result})[0]);
  }
};

TEST_CASE_METHOD(Imported, "TensorFlow's sort, argsort and searchsorted are imported") {
  CHECK(run(out("sort")) == Doubles{-1, 2, 2, 0, 1, 3});
  CHECK(run(out("sort_integers")) == Doubles{0, -1, 1, 2, 3, 2});
  CHECK(run(out("argsort")) == Doubles{0, 2, 1, 1, 2, 0});
  CHECK(run(out("left")) == Doubles{1, 0, 1, 0, 2, 1});
  CHECK(run(out("right")) == Doubles{3, 1, 3, 1, 3, 2});
  CHECK(run(gradients(out("sort") * Doubles{1, 2, 3}, {graph.output("x")})[0]) == Doubles{2, 1, 3, 1, 3, 2});
}

TEST_CASE_METHOD(Imported, "TensorFlow's random ops are imported with their distributions") {
  CHECK(run(sort(out("shuffle"), 0)) == Doubles{0, -1, 1, 2, 3, 2});
  CHECK(run(gradients(square(out("shuffle")), {graph.output("x")})[0]) == Doubles{4, -2, 4, 0, 6, 2});
  check_frequencies(run(out("integers")), {0, 0, 1, 1, 1});
  CHECK(out("categorical").dtype() == DType::int32);
  check_frequencies(run(out("categorical")[1]), {1, std::exp(3), std::exp(1)});
  CHECK(run(shape_of(out("gamma"))) == Doubles{20'000, 2, 3});
  check_distribution(run(out("gamma")[{Slice{}, 0, 0}]), [](double x) { return gamma_cdf(0.5, x); });
  check_distribution(run(out("gamma")[{Slice{}, 1, 2}]), [](double x) { return gamma_cdf(9, 4 * x); });
  const Output means = reduce_mean(out("gamma"), {.axes = {0}});
  check_close(run(gradients(means, {graph.output("alpha")})[0]), {1.25, 1.25, 1.25}, 0.03);
}

}  // namespace
}  // namespace symgrad::test
