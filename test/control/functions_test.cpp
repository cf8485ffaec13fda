// If and While in GraphDefs.
#include <symgrad/autodiff/io/messages/graph_proto.hpp>
#include <symgrad/interop/tensorflow/differentiate.hpp>

#include "fixture.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("TensorFlow's loops and branches give its values, gradients and second gradients") {
  const std::string name = GENERATE("branch", "loop", "nested", "called", "asserted");
  INFO(name);
  const auto tensors = read_safetensors(data_path("control/" + name + ".safetensors")).tensors;
  GraphDef file = read_graph_def(data_path("control/" + name + ".pb"));
  file = detail::differentiate(file, {.of = "y", .wrt = {"x", "w"}, .scope = "D"});
  file = detail::differentiate(file, {.of = "D/x", .wrt = {"x", "w"}, .scope = "H"});
  const Graph graph = import_graph_def(file);
  for (const bool optimize : {true, false}) {
    Session session(graph, {.optimize = optimize});
    for (const std::string run : {"0/", "1/", "2/"}) {
      std::vector<Feed> feeds;
      for (const char* feed : {"x", "w", "n"}) feeds.push_back({graph.output(feed), tensors.at(run + feed)});
      for (const char* fetch : {"y", "D/x", "D/w", "H/x", "H/w"}) {
        INFO(run << fetch << ", passes " << optimize);
        check_close(session.run(feeds, {graph.output(fetch)})[0], doubles(tensors.at(run + fetch)), 1e-10, 1e-12);
      }
    }
  }
}

TEST_CASE("TensorFlow's assertions hold in the graph and in its functions") {
  const auto tensors = read_safetensors(data_path("control/asserted.safetensors")).tensors;
  Graph graph = import_graph_def(read_graph_def(data_path("control/asserted.pb")));
  const int exports = GENERATE(0, 1, 2);
  for (int i = 0; i < exports; ++i) graph = import_graph_def(to_graph_def(graph));
  const std::string source = exports == 0 ? "asserted.pb" : "functions_test.cpp";
  Session session(graph, {.optimize = GENERATE(true, false)});
  const auto run = [&](int steps) {
    const std::vector<Feed> feeds = {
        {graph.output("x"), tensors.at("0/x")}, {graph.output("w"), tensors.at("0/w")}, {graph.output("n"), steps}};
    return session.run(feeds, {graph.output("y")});
  };
  CHECK_NOTHROW(run(5));
  CHECK_ERROR(run(6), InvalidArgument, source, "too many steps");
  CHECK_ERROR(run(-1), InvalidArgument, source, "a negative count");
}

TEST_CASE_METHOD(Program, "every kind of body comes back from a file with its values") {
  const Output x = vector("x");
  const Variable w = variable("w", {0.5}, {});
  const auto step = [&](X c, X element) {
    const auto halved = [&] {
      return while_loop([](X v) { return v[0] > 1; }, [&](X v) { return Outputs{v[0] * w}; }, c);
    };
    const Output next = cond(element[0] > 1, halved, [&] { return Outputs{reduce_sum(unique(x).values)}; })[0];
    return ScanResult{{next + element[0]}, {concat({x, x}, 0) * next}};
  };
  const Output ys = recompute([&](X in) { return scan(step, {3.0}, in).ys; }, {x})[0];
  const Output y = custom_gradient(ys, {ys}, [](GradientContext& c) { c.set(0, 2 * c.grad(0)); });
  const Outputs results = {y, slope(square(y), w), jacobian(y, x)};
  const Graph copy = import_graph_def(to_graph_def(graph));
  Session session(copy);
  session.initialize_variables();
  for (const Doubles& fed : {Doubles{2, 1, 3}, Doubles()}) {
    for (const Output& result : results) {
      INFO(result.name());
      check(result, doubles(session.run({{copy.output("x"), fed}}, {copy.output(result.name())})[0]), {{x, fed}});
    }
  }
}

TEST_CASE_METHOD(Program, "the gradient of a long loop comes back from a file with memory linear in its steps") {
  const Output x = scalar("x");
  const auto step = [&](X c) { return Outputs{c[0] + 1, sin(c[1]) + x}; };
  const Output y = while_loop([](X c) { return c[0] < 2000; }, step, {0, x})[1];
  const Output first = slope(y, x);
  const Graph copy = import_graph_def(to_graph_def(graph));
  const Output second = slope(copy.output(first.name()), copy.output("x"));
  const Profiler profiler;
  const Tensor got = Session(copy, {.threads = 1}).run({{copy.output("x"), 0.5}}, {second})[0];
  CHECK(profiler.profile().peak_bytes < 2000 * 1000);
  check(slope(first, x), doubles(got), {{x, 0.5}});
}

// An If whose two branches are the function `f`. `function` is the rest of the text that defines `f`.
GraphDef file_with(const std::string& function) {
  const std::string branches = R"(attr { key: "then_branch" value { func { name: "f" } } }
                                  attr { key: "else_branch" value { func { name: "f" } } })";
  std::string text = R"(node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
                               attr { key: "shape" value { shape { } } } }
                        node { name: "choice" op: "If" input: "x" input: "x" BRANCHES }
                        library { function { signature { name: "f" input_arg { name: "a" } output_arg { name: "r" } })" +
                     function + "} }";
  for (std::size_t place = 0; (place = text.find("BRANCHES")) != std::string::npos;) text.replace(place, 8, branches);
  return detail::parse_graph_def(text, "model.pbtxt");
}

TEST_CASE("a damaged function is refused with the file and the node") {
  const auto returning = [](const std::string& value) { return R"(ret { key: "r" value: ")" + value + "\" }"; };
  const auto load = [](const std::string& function) { return import_graph_def(file_with(function)); };
  CHECK_NOTHROW(load(returning("a")));
  CHECK_ERROR(load(""), DataLoss, "model.pbtxt", "\"choice\"", "function \"f\"", "\"r\" has no value");
  CHECK_ERROR(load(returning("gone:y:0")), NotFound, "model.pbtxt", "\"choice\"", "gone");
  CHECK_ERROR(load(returning("a:y:3")), DataLoss, "\"choice\"", "no bare name");
  CHECK_ERROR(load(returning("^a")), DataLoss, "\"choice\"", "no value");
  CHECK_ERROR(load(R"(node_def { name: "u" op: "Unique" input: "a" })" + returning("u:what:0")), DataLoss, "no output");
  CHECK_ERROR(load(R"(node_def { name: "u" op: "Odd" } node_def { name: "v" op: "Odder" })" + returning("a")), NotFound,
              "Odd, in node \"u\"", "Odder, in node \"v\"");
  CHECK_ERROR(
      load(R"(node_def { name: "again" op: "If" input: "a" input: "a" BRANCHES })" + returning("again:output:0")),
      ResourceExhausted, "model.pbtxt", "64 nested bodies");
}

TEST_CASE("an error in nested functions names the file once") {
  const std::string node = GENERATE(R"(op: "If" input: "a" input: "a" BRANCHES)", R"(op: "MatMul" input: "a")",
                                    R"(op: "MatMul" input: "a" input: "a")");
  const GraphDef file = file_with(R"(node_def { name: "u" )" + node + R"( } ret { key: "r" value: "u:output:0" })");
  CHECK_THROWS_WITH(import_graph_def(file),
                    Catch::Matchers::StartsWith(R"(model.pbtxt: If "choice": function "f": )") &&
                        !ContainsSubstring(": model.pbtxt"));
}

}  // namespace
}  // namespace symgrad::test
