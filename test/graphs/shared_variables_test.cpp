#include <symgrad/interop/tensorflow/differentiate.hpp>

#include "graph_text.hpp"

namespace symgrad::test {
namespace {

std::string sharing(const std::string& name, const std::string& op, const std::string& shared_name,
                    const std::string& container = "", const std::string& shape = "",
                    const std::string& type = "DT_FLOAT") {
  return node(name, op, {}, "",
              attr("shared_name", "s: '" + shared_name + "'") + attr("container", "s: '" + container + "'") +
                  attr("shape", "shape { " + shape + " }") + attr("dtype", "type: " + type));
}

TEST_CASE("nodes with one shared_name are one variable, under either name") {
  const bool is_resource = GENERATE(false, true);
  const std::string op = is_resource ? "VarHandleOp" : "VariableV2";
  const auto use = [&](const char* name, const std::string& verb, const std::vector<std::string>& inputs) {
    if (!is_resource) return node(name, verb == "Read" ? "Identity" : verb, inputs);
    return node(name, verb + "VariableOp", inputs, "dtype");
  };
  const std::string text = sharing("a", op, "w") + sharing("b", op, "w") + number("three", 3) +
                           use("b/Assign", "Assign", {"b", "three"}) + use("add", "AssignAdd", {"b", "three"}) +
                           use("after", "Read", {"a", "^add"}) + use("x", "Read", {"a"}) + use("y", "Read", {"b"}) +
                           node("product", "Mul", {"x", "y"});
  const Graph graph = imported(text);
  REQUIRE(graph.variables().size() == 1);
  CHECK(graph.variable("b").name() == "a");
  Session session(graph);
  session.initialize_variables();
  CHECK(value_in(session, "after") == 6);
  CHECK(value_in(session, "product") == 36);
  CHECK(import_graph_def(to_graph_def(graph)).variables().size() == 1);

  Session part(imported(text, {.outputs = {"y"}}));
  part.initialize_variables();
  CHECK(value_in(part, "b") == 3);
  const GraphDef file = detail::parse_graph_def(text, "model.pbtxt");
  Session slopes(import_graph_def(detail::differentiate(file, {.of = "product", .wrt = {"b"}})));
  slopes.initialize_variables();
  CHECK(value_in(slopes, "gradients/b") == 6);
}

TEST_CASE("a variable is shared within one container and one kind") {
  const auto count = [](const std::string& text) { return imported(text).variables().size(); };
  const std::string op = GENERATE("VarHandleOp", "VariableV2");
  CHECK(count(sharing("a", op, "w") + sharing("b", op, "w", "localhost")) == 1);
  CHECK(count(sharing("a", op, "w", "one") + sharing("b", op, "w", "one") + sharing("c", op, "w", "two")) == 2);
  CHECK(count(sharing("a", op, "") + sharing("b", op, "")) == 2);
  CHECK(count(sharing("a", op, "") + sharing("b", op, "a")) == (op == "VariableV2" ? 1 : 2));
  CHECK(count(sharing("a", "VarHandleOp", "w") + sharing("b", "VariableV2", "w")) == 2);
  const std::string anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  CHECK(count(sharing("a", "VarHandleOp", anonymous) + sharing("b", "VarHandleOp", anonymous)) == 2);
}

TEST_CASE("nodes that share a variable must agree on its type") {
  const std::string op = GENERATE("VarHandleOp", "VariableV2");
  const std::string pair = sharing("a", op, "w", "", dims({2}));
  CHECK_ERROR(imported(pair + sharing("b", op, "w", "", dims({3}))), InvalidArgument, "model.pbtxt", "\"a\"", "\"b\"",
              "float32[2]", "float32[3]", "shared_name");
  CHECK_ERROR(imported(pair + sharing("b", op, "w", "", dims({2}), "DT_INT32")), InvalidArgument, "int32[2]");
  CHECK(imported(sharing("b", op, "w", "", "unknown_rank: true") + pair).variable("a").shape() == Shape{2});
}

TEST_CASE("a function that names a variable of the graph is refused") {
  const std::string inner = "node_def" + sharing("again", "VarHandleOp", "w").substr(4);
  const std::string text = sharing("a", "VarHandleOp", "w") +
                           node("call", "StatefulPartitionedCall", {}, "", attr("f", "func { name: 'f' }")) +
                           "library { function { signature { name: 'f' output_arg { name: 'out' } } " + inner +
                           "ret { key: 'out' value: 'again:resource:0' } } }";
  CHECK_ERROR(imported(text), InvalidArgument, "\"again\"", "pass it as an argument");
}

}  // namespace
}  // namespace symgrad::test
