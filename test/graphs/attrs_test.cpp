#include <iterator>
#include <map>
#include <set>
#include <sstream>
#include <symgrad/interop/tensorflow/differentiate.hpp>
#include <symgrad/interop/tensorflow/tensorflow_ops.hpp>
#include <symgrad/ops/nn/window/window_ops.hpp>
#include <symgrad/ops/op_table.hpp>

#include "graph_text.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

// For each op, its attrs. One that has a default ends in a question mark.
std::map<std::string, std::set<std::string>> tensorflow_attrs() {
  std::map<std::string, std::set<std::string>> attrs;
  std::istringstream lines(contents_of(data_path("conformance/tensorflow_attrs.txt")));
  for (std::string line, op; std::getline(lines, line);) {
    std::istringstream words(line);
    words >> op;
    attrs[op].insert(std::istream_iterator<std::string>(words), {});
  }
  return attrs;
}

Tensor fetched(const Graph& graph, const Output& value) { return Session(graph).run({}, {value})[0]; }

TEST_CASE("an op has only attrs that TensorFlow knows, and requires none that has a default there") {
  const auto known = tensorflow_attrs();
  std::set<std::string> exceptions;
  for (const auto& [name, op] : detail::standard_ops().all()) {
    if (!detail::tensorflow_has(name) || !known.contains(op->name)) continue;
    const std::set<std::string>& theirs = known.at(op->name);
    for (const Attr& ours : op->attrs) {
      if (!theirs.contains(ours.name + (ours.required ? "" : "?")) && !theirs.contains(ours.name)) {
        exceptions.insert(op->name + '.' + ours.name);
      }
    }
  }
  // The exporter writes the first in another way, and the importer supplies the second.
  CHECK(exceptions == std::set<std::string>{"MaxPoolGradGrad.explicit_paddings", "Placeholder.shape"});
}

TEST_CASE("the second gradient of a max pool is written with attrs that TensorFlow knows") {
  using Numbers = std::vector<std::int64_t>;
  const bool is_explicit = GENERATE(false, true);
  Graph graph;
  const Output x = graph.constant(Tensor::from<float>({-1, -5, -3, -4, -2, -6}, {1, 2, 3, 1})).named("x");
  const Attrs attrs = {{"ksize", Numbers{1, 2, 2, 1}},
                       {"strides", Numbers{1, 1, 2, 1}},
                       {"padding", std::string(is_explicit ? "EXPLICIT" : "SAME")},
                       {"explicit_paddings", is_explicit ? Numbers{0, 0, 1, 0, 1, 1, 0, 0} : Numbers()}};
  const Output y = square(apply_op(detail::window_op("MaxPool"), {x}, attrs)[0]).named("y");
  const GraphDef once = detail::differentiate(to_graph_def(graph), {.of = "y", .wrt = {"x"}});
  const GraphDef twice = detail::differentiate(once, {.of = "gradients/x", .wrt = {"x"}, .scope = "second"});

  const auto known = tensorflow_attrs();
  int second_gradients = 0;
  for (const proto::NodeDef& def : detail::proto_of(twice).node()) {
    for (const auto& written : def.attr()) {
      INFO(def.op() << '.' << written.first);
      CHECK(known.at(def.op()).count(written.first) + known.at(def.op()).count(written.first + '?') == 1);
    }
    if (def.op() != "MaxPoolGradGrad") continue;
    CHECK(def.attr().at("padding").s() != "EXPLICIT");
    ++second_gradients;
  }
  CHECK(second_gradients == 1);
  const Graph copy = import_graph_def(twice);
  check_close(fetched(copy, copy.output("second/x")),
              is_explicit ? Doubles{4, 0, 2, 0, 2, 0} : Doubles{2, 0, 2, 0, 2, 2});
}

TEST_CASE("LowerBound takes any numbers, and gives int32 unless it is told otherwise") {
  const std::string text = shaped("sorted", "Placeholder", dims({1, 3})) + shaped("x", "Placeholder", dims({1, 2})) +
                           node("narrow", "LowerBound", {"sorted", "x"}) +
                           node("wide", "LowerBound", {"sorted", "x"}, "T", attr("out_type", "type: DT_INT64"));
  const Graph graph = imported(text);
  const std::vector<Tensor> places =
      Session(graph).run({{graph.output("sorted"), {1, 2, 4}}, {graph.output("x"), {2.0, 4.5}}},
                         {graph.output("narrow"), graph.output("wide")});
  CHECK(detail::same_bits(places[0], Tensor::from<int>({1, 3}, {1, 2})));
  CHECK(detail::same_bits(places[1], Tensor::from<std::int64_t>({1, 3}, {1, 2})));
}

TEST_CASE("bad_indices_policy IGNORE passes over indices that are out of range") {
  const auto with_policy = [](const std::string& policy) {
    const std::string attrs = attr("bad_indices_policy", "s: '" + policy + "'") + attr("Tindices", "type: DT_INT32");
    return imported(number("table", 7, dims({2, 2})) + number("updates", 1, dims({4})) +
                    integers("shape", {2, 2}, {2}) + integers("places", {0, 0, 0, 2, -1, 1, 1, 0}, {4, 2}) +
                    integers("rows", {5, 1}, {2, 1}) +
                    node("elements", "GatherNd", {"table", "places"}, "Tparams", attrs) +
                    node("slices", "GatherNd", {"table", "rows"}, "Tparams", attrs) +
                    node("scattered", "ScatterNd", {"places", "updates", "shape"}, "T", attrs) +
                    node("updated", "TensorScatterUpdate", {"table", "places", "updates"}, "T", attrs));
  };
  const Graph graph =
      GENERATE(false, true) ? import_graph_def(to_graph_def(with_policy("IGNORE"))) : with_policy("IGNORE");
  const auto check = [&](const char* name, const Doubles& value, const char* source, const Doubles& slope) {
    INFO(name);
    check_close(fetched(graph, graph.output(name)), value);
    check_close(fetched(graph, gradients(graph.output(name), {graph.output(source)})[0].dense()), slope);
  };
  check("elements", {7, 0, 0, 7}, "table", {1, 0, 1, 0});
  check("slices", {0, 0, 7, 7}, "table", {0, 0, 1, 1});
  check("scattered", {1, 0, 1, 0}, "updates", {1, 0, 0, 1});
  check("updated", {1, 7, 1, 7}, "updates", {1, 0, 0, 1});
  check("updated", {1, 7, 1, 7}, "table", {0, 1, 0, 1});

  for (const char* policy : {"", "DEFAULT", "ERROR"}) {
    const Graph strict = with_policy(policy);
    CHECK_ERROR(fetched(strict, strict.output("elements")), InvalidArgument, "is not in [0, 2)");
  }
  CHECK_ERROR(with_policy("ignore"), InvalidArgument, "model.pbtxt", "bad_indices_policy", "\"ignore\"");
}

TEST_CASE("without incompatible_shape_error, values of shapes that do not broadcast are unequal") {
  const auto compared = [](const std::string& op, const Shape& shape, const std::string& is_error) {
    const Graph graph = imported(number("a", 1, dims({2})) + number("b", 1, dims(shape)) +
                                 node("y", op, {"a", "b"}, "T", attr("incompatible_shape_error", "b: " + is_error)));
    return fmt::format("{}", fetched(graph, graph.output("y")));
  };
  CHECK(compared("Equal", {3}, "false") == "false");
  CHECK(compared("NotEqual", {2, 3}, "false") == "true");
  CHECK(compared("Equal", {1}, "false") == "[true, true]");
  CHECK_ERROR(compared("Equal", {3}, "true"), InvalidArgument, "do not broadcast");
}

}  // namespace
}  // namespace symgrad::test
