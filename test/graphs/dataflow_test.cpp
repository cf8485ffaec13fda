// TensorFlow 1's control flow. frozen_test.cpp has the graphs that TensorFlow itself made.
#include <symgrad/interop/tensorflow/differentiate.hpp>

#include "graph_text.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

std::string flag(const std::string& name) {
  return node(name, "Placeholder", {}, "", attr("dtype", "type: DT_BOOL") + attr("shape", "shape {}"));
}

std::string truth(const std::string& name, bool value) {
  const std::string tensor = fmt::format("tensor {{ dtype: DT_BOOL tensor_shape {{}} bool_val: {} }}", value);
  return node(name, "Const", {}, "", attr("dtype", "type: DT_BOOL") + attr("value", tensor));
}

std::string inner_number(const std::string& name, double value, const std::string& pivot) {
  std::string text = number(name, value);
  return text.insert(text.find("op:"), fmt::format("input: '^{}' ", pivot));
}

std::string enter(const std::string& name, const std::string& input, bool is_constant) {
  return node(name, "Enter", {input}, "T",
              attr("frame_name", "s: 'loop'") + attr("is_constant", is_constant ? "b: true" : "b: false"));
}

// y = p ? 3 x : -x, without the node p.
std::string scale_or_negate(const std::string& negate = "Neg") {
  return shaped("x", "Placeholder") + node("s", "Switch", {"x", "p"}) + node("pivot", "Identity", {"s:1"}) +
         inner_number("w", 3, "pivot") + node("scaled", "Mul", {"s:1", "w"}) + node("negated", negate, {"s"}) +
         node("y", "Merge", {"scaled", "negated"});
}

// Multiplies x by w until it reaches 10.
std::string growth(const std::string& next = "grown", const std::string& start = "x") {
  return shaped("x", "Placeholder") + number("w", 2) + enter("first", start, false) + enter("factor", "w", true) +
         node("now", "Merge", {"first", "next"}) + inner_number("limit", 10, "now") +
         node("less", "Less", {"now", "limit"}) + node("goes_on", "LoopCond", {"less"}, "") +
         node("s", "Switch", {"now", "goes_on"}) + node("grown", "Mul", {"s:1", "factor"}) +
         node("next", "NextIteration", {next}) + node("y", "Exit", {"s"});
}

Tensor fetch(const Output& value, float x, std::optional<bool> p = {}) {
  const Graph graph = value.graph();
  std::vector<Feed> feeds = {{graph.output("x"), x}};
  if (p) feeds.push_back({graph.output("p"), *p});
  Session session(graph);
  session.initialize_variables();
  return session.run(feeds, {value})[0];
}

TEST_CASE("a Merge gives the value of the branch that is taken, and the number of its input") {
  const Graph graph = imported(flag("p") + scale_or_negate(), {.outputs = {"y", "y:1"}});
  check_close(fetch(graph.output("y"), 2, true), {6});
  check_close(fetch(graph.output("y"), 2, false), {-2});
  check_close(fetch(graph.output("y:1"), 2, true), {0});
  check_close(fetch(graph.output("y:1"), 2, false), {1});
}

TEST_CASE("constants in branches and loops are thawed under their names") {
  const auto is_weight = [](const std::string& name) { return name == "w"; };
  const Graph branch = imported(flag("p") + scale_or_negate(), {.thaw = is_weight});
  REQUIRE(branch.trainable_variables().size() == 1);
  check_close(fetch(gradients(branch.output("y"), {branch.output("w")})[0].dense(), 2, true), {2});
  const Graph loop = imported(growth(), {.thaw = is_weight});
  check_close(fetch(loop.output("y"), 2), {16});
  check_close(fetch(gradients(loop.output("y"), {loop.output("w")})[0].dense(), 2), {24});
}

TEST_CASE("a constant predicate leaves only its branch, with its names") {
  const Graph graph = imported(truth("p", true) + scale_or_negate("Unheard"));
  check_close(fetch(graph.output("y"), 2), {6});
  check_close(fetch(graph.output("scaled"), 2), {6});
  CHECK_ERROR(fetch(graph.output("y"), 2, false), InvalidArgument, "\"p\"");
  CHECK_ERROR(imported(flag("p") + scale_or_negate("Unheard")), NotFound, "Unheard, in node \"negated\"");
  CHECK_ERROR(imported(truth("p", true) + scale_or_negate(), {.outputs = {"negated"}}), InvalidArgument,
              "model.pbtxt: Neg \"negated\"", "never taken");
}

TEST_CASE("given values replace those in and after control flow") {
  for (const auto& [name, expected] : std::map<std::string, double>{{"w", 10}, {"y", 5}}) {
    Graph graph;
    imported(flag("p") + scale_or_negate() + node("z", "Identity", {"y"}), {.inputs = {{name, graph.constant(5.0F)}}});
    check_close(fetch(graph.output("z"), 2, true), {expected});
  }
}

TEST_CASE("a branch that writes a variable fails if it is taken, unless its predicate is a constant") {
  const std::string text = flag("p") + shaped("x", "Placeholder") + shaped("v", "VariableV2") + number("one", 1) +
                           node("v/Assign", "Assign", {"v", "one"}) + node("sv", "RefSwitch", {"v", "p"}) +
                           node("sx", "Switch", {"x", "p"}) + node("update", "AssignAdd", {"sv:1", "sx:1"}) +
                           node("trained", "Identity", {"sx:1", "^update"}) + node("inferred", "Sub", {"sx", "sv"}) +
                           node("y", "Merge", {"inferred", "trained"});
  const Graph fed = imported(text);
  check_close(fetch(fed.output("y"), 5, false), {4});
  CHECK_ERROR(fetch(fed.output("y"), 5, true), InvalidArgument, "writes a variable", "ImportOptions::inputs");

  Graph graph;
  imported(text, {.inputs = {{"p", graph.constant(true)}}});
  Session session(graph);
  session.initialize_variables();
  check_close(session.run({{graph.output("x"), 5.0F}}, {graph.output("y")})[0], {5});
  CHECK(value_in(session, "v") == 6);
}

TEST_CASE("control edges reach assertions through branches, Switches and inner constants") {
  const std::string start = flag("p") + shaped("x", "Placeholder") + number("zero", 0) +
                            node("positive", "Greater", {"x", "zero"}) + node("outer", "Assert", {"positive"}, "") +
                            node("sp", "Switch", {"positive", "p"}) + node("inner", "Assert", {"sp:1"}, "");
  const std::string end = node("y", "Merge", {"s", "a"});
  const std::string plain = node("s", "Switch", {"x", "p"});
  const Graph graph =
      imported(start + end +
               GENERATE_COPY(plain + node("a", "Neg", {"s:1", "^inner"}), plain + node("a", "Neg", {"s:1", "^outer"}),
                             plain + inner_number("c", -1, "inner") + node("a", "Mul", {"s:1", "c"}),
                             node("s", "Switch", {"x", "p", "^outer"}) + node("a", "Neg", {"s:1"})));
  check_close(fetch(graph.output("y"), 2, true), {-2});
  CHECK_ERROR(fetch(graph.output("y"), -2, true), InvalidArgument, "assertion failed");
}

TEST_CASE("conds on one predicate stay apart, unless their branches share work") {
  const std::string start = flag("p") + shaped("x", "Placeholder") + node("s", "Switch", {"x", "p"}) +
                            node("shared", "Square", {"s:1"}) + node("y", "Merge", {"s", "shared"});
  const Graph in_a_row = imported(start + node("t", "Switch", {"y", "p"}) + node("sum", "Add", {"t:1", "shared"}) +
                                  node("z", "Merge", {"t", "sum"}));
  check_close(fetch(in_a_row.output("z"), 3, true), {18});
  check_close(fetch(in_a_row.output("z"), 3, false), {3});

  const Graph apart = imported(start + shaped("unfed", "Placeholder") + node("t", "Switch", {"unfed", "p"}) +
                               node("z", "Merge", {"t", "t:1"}));
  check_close(fetch(apart.output("y"), 3, true), {9});

  const Graph drawn = imported(start + integers("size", {8}, {1}) + node("t", "Switch", {"size", "p"}) +
                               node("noise", "RandomUniform", {"t:1"}, "dtype", attr("T", "type: DT_INT32")) +
                               node("none", "Fill", {"t", "s"}) + node("a", "Merge", {"none", "noise"}) +
                               node("b", "Merge", {"none", "noise"}) + node("difference", "Sub", {"a", "b"}));
  check_close(fetch(drawn.output("difference"), 3, true), Doubles(8, 0));
}

TEST_CASE("thousands of conds in a row are imported") {
  std::string text = flag("p") + shaped("y0", "Placeholder");
  for (int i = 0; i < 3001; ++i) {
    const auto name = [&](const char* stem) { return stem + std::to_string(i); };
    text += node(name("s"), "Switch", {name("y"), "p"}) + node(name("n"), "Neg", {name("s") + ":1"}) +
            node("y" + std::to_string(i + 1), "Merge", {name("s"), name("n")});
  }
  const Graph graph = imported(text);
  const std::vector<Feed> feeds = {{graph.output("y0"), 2.0F}, {graph.output("p"), true}};
  check_close(Session(graph).run(feeds, {graph.output("y3001")})[0], {-2});
}

TEST_CASE("malformed control flow is refused with the file and the node, if it is needed") {
  const std::string start = flag("p") + flag("q") + shaped("x", "Placeholder") + node("s", "Switch", {"x", "p"}) +
                            node("t", "Switch", {"x", "q"});
  const std::map<std::string, std::string> causes = {
      {node("bad", "Merge", {"s", "t:1"}), "Switches on one predicate"},
      {node("bad", "Merge", {"x", "s:1"}), "Switches on one predicate"},
      {node("bad", "Merge", {"s", "s:1", "s"}), "Switches on one predicate"},
      {node("bad", "Merge"), "cannot take 0 inputs"},
      {node("bad", "Switch", {"x"}), "cannot take 1 inputs"},
      {node("bad", "Neg", {"s:2"}), "no output 2"},
      {node("bad", "Exit", {"s"}), "LoopCond"},
      {node("bad", "Enter", {"x"}), "frame_name"},
      {node("n", "NextIteration", {"x"}) + node("bad", "Neg", {"n"}), "only a loop's Merge"},
      {node("n", "NextIteration", {"bad"}) + node("bad", "Merge", {"x", "n"}), "an Enter and a NextIteration"},
      {enter("e", "x", true) + enter("bad", "e", true), "a loop that it is in"},
      {number("half", 0.5) + node("bad", "Switch", {"x", "half"}), "predicate cannot be float32"}};
  for (const auto& entry : causes) {
    CHECK_ERROR(imported(start + entry.first), DataLoss, "model.pbtxt: ", "\"bad\"", entry.second);
    CHECK_NOTHROW(imported(start + entry.first, {.outputs = {"x"}}));
  }
  CHECK_ERROR(imported(growth("first")), DataLoss, "NextIteration \"next\"", "is_constant");
  CHECK_ERROR(imported(growth("s")), DataLoss, "NextIteration \"next\"", "only inside");
  CHECK_ERROR(imported(growth("y")), DataLoss, "model.pbtxt: ", "its own results");
  CHECK_ERROR(imported(growth("grown", "y")), DataLoss, "cycle");
  CHECK_ERROR(imported(growth(), {.outputs = {"grown"}}), InvalidArgument, "Mul \"grown\"", "the Exit after it");
}

TEST_CASE("branches that nest too deeply are refused") {
  const int depth = GENERATE(70, 2000);
  std::string text = shaped("x", "Placeholder");
  std::string value = "x";
  for (int i = 0; i < depth; ++i) {
    const auto name = [&](const char* stem) { return stem + std::to_string(i); };
    const std::string inner = i + 1 < depth ? "m" + std::to_string(i + 1) : name("s") + ":1";
    text +=
        flag(name("p")) + node(name("s"), "Switch", {value, name("p")}) + node(name("m"), "Merge", {name("s"), inner});
    value = name("s") + ":1";
  }
  CHECK_ERROR(imported(text), Error, "model.pbtxt: ", "64 nested");
}

TEST_CASE("gradients in a file read no value that exists only in a branch or a loop") {
  const GraphDef file = detail::parse_graph_def(flag("p") + scale_or_negate() + "versions { producer: 38 }", "a.pbtxt");
  const GraphDef extended = detail::differentiate(file, {.of = "y", .wrt = {"x", "w"}});
  const Graph graph = import_graph_def(extended);
  check_close(fetch(graph.output("gradients/x"), 2, false), {-1});
  check_close(fetch(graph.output("gradients/x"), 2, true), {3});
  check_close(fetch(graph.output("gradients/w"), 2, true), {2});
}

TEST_CASE("a file with unsupported ops is differentiated from a fed value on") {
  const std::string text = node("x", "Mfcc") + node("y", "Square", {"x"});
  const GraphDef extended =
      detail::differentiate(detail::parse_graph_def(text, "a.pbtxt"),
                            {.of = "y", .wrt = {"x"}, .shapes = {{"x", Shape()}}, .fed = {{"x", DType::float32}}});
  Graph graph;
  import_graph_def(extended, {.inputs = {{"x", graph.constant(3.0F)}}});
  check_close(Session(graph).run({}, {graph.output("gradients/x")})[0], {6});
}

TEST_CASE("the fuzzer's seed has a loop in a branch") {
  const Graph graph = import_graph_def(read_graph_def(data_path("fuzz/graph/dataflow.pbtxt")));
  check_close(fetch(graph.output("y"), 3, true), {81});
  check_close(fetch(graph.output("y"), 3, false), {3});
}

}  // namespace
}  // namespace symgrad::test
