// The failures of ops that are built from others, and the ops that TensorFlow 2 can no longer make.
#include "graph_text.hpp"

namespace symgrad::test {
namespace {

Tensor fetch_for_vector(const Output& value, const std::vector<float>& x) {
  return Session(value.graph()).run({{value.graph().output("x"), Tensor::from(x, {x.size()})}}, {value})[0];
}

TEST_CASE("CheckNumerics fails the run with its message") {
  const std::string op = GENERATE("CheckNumerics", "CheckNumericsV2");
  const Graph graph =
      imported(shaped("x", "Placeholder", dims({-1})) +
               node("c", op, {"x"}, "T", attr("message", "s: 'bad {logits}'")) + node("y", "Square", {"c"}));
  const Output slope = gradients(graph.output("y"), {graph.output("x")})[0].dense();
  check_close(fetch_for_vector(slope, {1, 2}), {2, 4});
  CHECK_ERROR(fetch_for_vector(graph.output("y"), {1, NAN}), InvalidArgument, "bad {logits}", "inf or NaN");
  CHECK_ERROR(fetch_for_vector(slope, {-INFINITY}), InvalidArgument, "bad {logits}");
}

TEST_CASE("EnsureShape tells the shape, and checks it at the import or the run") {
  const auto ensured = [](const Shape& shape) {
    return imported(shaped("x", "Placeholder", dims({-1})) +
                    node("y", "EnsureShape", {"x"}, "T", attr("shape", "shape { " + dims(shape) + "}")));
  };
  const Output y = ensured({2}).output("y");
  CHECK(y.shape() == Shape{2});
  check_close(fetch_for_vector(y, {1, 2}), {1, 2});
  CHECK_ERROR(fetch_for_vector(y, {1, 2, 3}), InvalidArgument, "the shape of the attr");
  CHECK_ERROR(ensured({2, 1}), InvalidArgument, "model.pbtxt: EnsureShape \"y\"", "[2, 1]");
}

TEST_CASE("BatchNormWithGlobalNormalization scales only if it is asked to") {
  const bool scales = GENERATE(false, true);
  const std::string attrs =
      attr("variance_epsilon", "f: 1") + attr("scale_after_normalization", scales ? "b: true" : "b: false");
  const Graph graph =
      imported(number("x", 9, dims({1, 1, 1, 1})) + number("m", 1, dims({1})) + number("v", 3, dims({1})) +
               number("beta", 0.5, dims({1})) + number("gamma", 10, dims({1})) +
               node("y", "BatchNormWithGlobalNormalization", {"x", "m", "v", "beta", "gamma"}, "T", attrs));
  check_close(Session(graph).run({}, {graph.output("y")})[0], {scales ? 40.5 : 4.5});
}

TEST_CASE("TopK takes its count from an attr") {
  const Graph graph =
      imported(shaped("x", "Placeholder", dims({-1})) + node("y", "TopK", {"x"}, "T", attr("k", "i: 2")));
  check_close(fetch_for_vector(graph.output("y"), {5, 1, 7}), {7, 5});
  check_close(fetch_for_vector(graph.output("y:1"), {5, 1, 7}), {2, 0});
}

TEST_CASE("BroadcastGradientArgs fails a run that repeats an axis which the import could not see") {
  const std::string ints = attr("T", "type: DT_INT32");
  const Graph graph =
      imported(shaped("x", "Placeholder", dims({-1})) + node("s", "Shape", {"x"}) + integers("other", {5, 2}, {2}) +
               node("y", "BroadcastGradientArgs", {"s", "other"}, "", ints));
  check_close(fetch_for_vector(graph.output("y"), {1, 2}), {0});
  CHECK_ERROR(fetch_for_vector(graph.output("y"), {1}), InvalidArgument, "not known to be 1");
}

TEST_CASE("a TensorArray has a fixed size, and can be concatenated") {
  const std::string rest = integers("size", {2}, {}) + integers("places", {1, 0}, {2}) +
                           integers("shape", {2, -1}, {2}) + shaped("x", "Placeholder", dims({-1})) +
                           node("rows", "Reshape", {"x", "shape"}) +
                           node("flow", "TensorArrayScatterV3", {"a", "places", "rows", "a:1"}) +
                           node("y", "TensorArrayConcatV3", {"a", "flow"}, "dtype");
  const Graph graph = imported(rest + node("a", "TensorArrayV3", {"size"}, "dtype"));
  check_close(fetch_for_vector(graph.output("y"), {1, 2, 3, 4, 5, 6}), {4, 5, 6, 1, 2, 3});
  check_close(fetch_for_vector(graph.output("y:1"), {1, 2, 3, 4, 5, 6}), {3, 3});
  CHECK_ERROR(imported(rest + node("a", "TensorArrayV3", {"size"}, "dtype", attr("dynamic_size", "b: true"))),
              InvalidArgument, "TensorArrayV3 \"a\"", "grows");
}

}  // namespace
}  // namespace symgrad::test
