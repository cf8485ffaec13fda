#include <symgrad/autodiff/io/messages/graph_proto.hpp>

#include "graph_text.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("nodes import in any order, under their own names") {
  Session session(imported(node("y", "Mul", {"b:0", "b", "^a"}) + node("b", "Neg", {"a"}) + number("a", 3)));
  CHECK(value_in(session, "y") == 9);
}

TEST_CASE("a comment ends with its line, whatever ends that") {
  for (const char* end : {"\n", "\r\n", "\r"}) {
    const std::string text = fmt::format("node {{ name: 'a' op: 'A' }} # One.{0}node {{ name: 'b' op: 'B' }}{0}", end);
    CHECK(detail::parse_graph_def(text, "model.pbtxt").nodes().size() == 2);
  }
}

TEST_CASE("a damaged graph is refused with its file and node") {
  const std::string a = number("a", 1);
  CHECK_ERROR(imported(node("b", "Neg", {"c"}) + node("c", "Neg", {"b"})), DataLoss, "model.pbtxt", "\"b\"", "cycle");
  CHECK_ERROR(imported(node("b", "Neg", {"gone"})), DataLoss, "model.pbtxt", "\"b\"", "\"gone\"");
  CHECK_ERROR(imported(a + node("b", "Neg", {"a:1"})), DataLoss, "model.pbtxt", "\"b\"", "output 1");
  CHECK_ERROR(imported(a + a), DataLoss, "\"a\"", "same name");
  CHECK_ERROR(imported(a + node("b", "Neg", {"a"}, "")), DataLoss, "model.pbtxt", "\"b\"", "\"T\" is missing");
  CHECK_ERROR(imported(a + node("b", "Neg", {"a", "a"})), DataLoss, "\"b\"", "2 inputs");
  CHECK_ERROR(imported(a + node("b", "Neg", {"a"}, "", "attr { key: 'T' value { type: DT_DOUBLE } }")), InvalidArgument,
              "\"b\"", "float64");
  CHECK_ERROR(imported(a + node("b", "Neg", {"a"}, "", "attr { key: 'T' value { i: 1 } }")), DataLoss, "\"b\"", "type");
  CHECK_ERROR(imported(a + node("b", "MatMul", {"a", "a"})), InvalidArgument, "model.pbtxt", "\"b\"");
  CHECK_ERROR(imported(a + node("b", "Assign", {"a", "a"})), InvalidArgument, "\"b\"", "not a variable");
}

TEST_CASE("sizes past the limits are refused before memory is taken") {
  const std::string huge = "dim { size: 4000000000000 } ";
  CHECK_ERROR(imported(number("a", 1, huge)), ResourceExhausted, "model.pbtxt", "\"a\"", "4294967296");
  CHECK_ERROR(imported(shaped("v", "VariableV2", huge + huge)), ResourceExhausted, "model.pbtxt", "\"v\"");
  CHECK_ERROR(imported(shaped("x", "Placeholder", huge + huge)), ResourceExhausted, "model.pbtxt", "\"x\"");
  std::string nine_axes;
  for (int axis = 0; axis < 9; ++axis) nine_axes += "dim { size: 1 } ";
  CHECK_ERROR(imported(shaped("x", "Placeholder", nine_axes)), ResourceExhausted, "\"x\"", "8");
  const std::string two = number("a", 1, "dim { size: 2 }") + number("b", 1, "dim { size: 2 }");
  CHECK_ERROR(imported(two, {.max_constant_bytes = 15}), ResourceExhausted, "\"b\"", "15");
  CHECK(imported(two, {.max_constant_bytes = 16}).nodes().size() == 2);
}

TEST_CASE("unsupported ops are listed together, and matter only if they are needed") {
  const std::string text = number("a", 2) + node("b", "Frob", {"a"}) + node("c", "Twiddle", {"b"}) +
                           node("d", "Neg", {"a"}) + node("e", "Neg", {"c"});
  CHECK_ERROR(imported(text), NotFound, "model.pbtxt", "Frob, in node \"b\"", "Twiddle, in node \"c\"",
              "ImportOptions::outputs");
  Session session(imported(text, {.outputs = {"d"}}));
  CHECK(value_in(session, "d") == -2);
  Session bypassed(imported(text, {.outputs = {"e"}, .inputs = {{"c", Graph().constant(Tensor::scalar(5.0F))}}}));
  CHECK(value_in(bypassed, "e") == -5);
}

TEST_CASE("a placeholder's shape may be narrowed, and an unknown rank must be") {
  const std::string unknown = shaped("x", "Placeholder", "unknown_rank: true");
  CHECK_ERROR(imported(unknown), InvalidArgument, "\"x\"", "ImportOptions::shapes");
  CHECK(imported(unknown, {.shapes = {{"x", {any, 2}}}}).output("x").shape() == Shape{any, 2});
  const std::string matrix = shaped("x", "Placeholder", "dim { size: -1 } dim { size: 3 }");
  CHECK(imported(matrix, {.shapes = {{"x:0", {5, any}}}}).output("x").shape() == Shape{5, 3});
  CHECK_ERROR(imported(matrix, {.shapes = {{"x", {5, 4}}}}), InvalidArgument, "[?, 3]", "[5, 4]");
  CHECK_ERROR(imported(matrix, {.shapes = {{"y", {5, 3}}}}), NotFound, "\"y\"");
}

TEST_CASE("a file imports twice under scopes, and a failed import leaves the graph as it was") {
  Graph graph;
  const std::string text = number("a", 2) + node("b", "Neg", {"a"});
  imported(text, {.into = graph});
  CHECK_ERROR(imported(text, {.into = graph}), InvalidArgument, "\"a\"", "scope");
  const auto scope = graph.scope("second");
  CHECK_THROWS(imported(shaped("v", "VariableV2") + text + node("c", "MatMul", {"a", "b"}), {.into = graph}));
  CHECK(graph.nodes().size() == 2);
  CHECK(graph.variables().empty());
  CHECK(imported(text, {.into = graph}).output("second/b").node().inputs()[0].name() == "second/a:0");
}

TEST_CASE("reads and writes of a variable follow the edges, not the order of the file") {
  const bool is_resource = GENERATE(false, true);
  const auto use = [&](const char* name, const std::string& op, const std::vector<std::string>& inputs) {
    if (!is_resource) return node(name, op == "Read" ? "Identity" : op, inputs);
    return node(name, op + "VariableOp", inputs, "dtype");
  };
  Session session(imported(use("last", "Read", {"w", "^add"}) + use("add", "AssignAdd", {"w", "one", "^set"}) +
                           use("set", "Assign", {"w", "ten"}) + use("before", "Read", {"w"}) +
                           use("w/Assign", "Assign", {"w", "one"}) + number("one", 1) + number("ten", 10) +
                           shaped("w", is_resource ? "VarHandleOp" : "VariableV2")));
  session.initialize_variables();
  CHECK(value_in(session, "before") == 1);
  CHECK(value_in(session, "last") == 11);
  CHECK(value_in(session, "before") == 11);
}

TEST_CASE("a variable without an initializer needs a value from the user") {
  Session session(imported(shaped("w", "VariableV2")));
  CHECK_ERROR(session.initialize_variables(), InvalidArgument, "\"w\"", "no initializer");
  session.write(session.graph().variables().at(0), 4);
  session.initialize_variables();
  CHECK(value_in(session, "w") == 4);
}

TEST_CASE("a long chain imports and exports without recursion") {
  std::string text;
  constexpr int length = 20'000;
  for (int i = length; i > 0; --i) text += node(fmt::format("n{}", i), "Neg", {fmt::format("n{}", i - 1)});
  CHECK(to_graph_def(imported(text + number("n0", 1))).nodes().size() == length + 1);
}

TEST_CASE("an Assert fails the runs that wait for it, with its strings") {
  const std::string words = R"(node { name: 'words' op: 'Const' attr { key: 'dtype' value { type: DT_STRING } }
    attr { key: 'value' value { tensor { dtype: DT_STRING string_val: 'x must be positive' } } } })";
  const std::string text = shaped("x", "Placeholder") + number("zero", 0) + node("holds", "Greater", {"x", "zero"}) +
                           words + node("check", "Assert", {"holds", "words", "x"}, "") +
                           node("y", "Neg", {"x", "^check"}) + node("free", "Neg", {"x"});
  for (const Graph& graph : {imported(text), import_graph_def(to_graph_def(imported(text)))}) {
    const Output x = graph.output("x");
    Session session(graph);
    CHECK(session.run({{x, 2}}, {graph.output("y")})[0].item<float>() == -2);
    CHECK(session.run({{x, -2}}, {graph.output("free")})[0].item<float>() == 2);
    CHECK_ERROR(session.run({{x, -2}}, {graph.output("y")}), InvalidArgument, "check", "x must be positive");
  }
  CHECK_ERROR(imported(text + node("z", "Identity", {"words"})), InvalidArgument, "\"words\"", "DT_STRING");
  CHECK_ERROR(imported(node("check", "Assert", {}, "")), DataLoss, "\"check\"", "0 inputs");
}

TEST_CASE("a variable without an initializer still has none after an export") {
  Session session(import_graph_def(to_graph_def(imported(shaped("w", "VariableV2", "dim { size: 2 }")))));
  CHECK_ERROR(session.initialize_variables(), InvalidArgument, "no initializer");
}

}  // namespace
}  // namespace symgrad::test
