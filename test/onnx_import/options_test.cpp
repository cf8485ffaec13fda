// Names, ImportOptions, free extents, functions and opsets.
#include <symgrad/autodiff/graph/node_data.hpp>

#include "model_text.hpp"

namespace symgrad::test {
namespace {

constexpr const char* affine = R"(g (float[N, 2] x) => (float[N, 2] y) <float[2] w = {2.0, 3.0}, float[1] b = {1.0}> {
  scaled = Mul(x, w)
  y = Add(scaled, b)
})";

TEST_CASE_METHOD(ModelFiles, "thawed initializers are variables under their own names, and train") {
  const Graph graph = imported(affine, {.thaw = [](const std::string& name) { return name == "w"; }});
  REQUIRE(graph.trainable_variables().size() == 1);
  CHECK(graph.output("x").shape() == Shape{any, 2});
  const Operation train = GradientDescent({.learning_rate = 0.5}).minimize(reduce_sum(graph.output("y")));
  Session session(graph);
  session.initialize_variables();
  session.run({{graph.output("x"), floats({1, 2, 3, 4}, {2, 2})}}, {}, {train});
  check_close(session.read(graph.variable("w")), {0, 0});
}

TEST_CASE_METHOD(ModelFiles, "names may hold colons, slashes and any other character") {
  onnx::ModelProto model = parsed(affine);
  onnx::GraphProto& file = *model.mutable_graph();
  file.mutable_input(0)->set_name("x:0");
  file.mutable_initializer(0)->set_name("onnx::MatMul_7");
  file.mutable_node(0)->set_input(0, "x:0");
  file.mutable_node(0)->set_input(1, "onnx::MatMul_7");
  file.mutable_node(0)->set_output(0, "^/a b/ü");
  file.mutable_node(1)->set_input(0, "^/a b/ü");
  const Graph graph = import_onnx(saved(model), {.thaw = [](const std::string&) { return true; }});
  Adam adam;
  const Operation train = adam.minimize(reduce_sum(graph.output("y")));
  CHECK(adam.get_slot(graph.variable("onnx::MatMul_7"), "m")->name() == "onnx::MatMul_7/Adam");
  CHECK(graph.output(graph.output("x:0").name()).name() == "x:0:0");
  check_close(run(graph.output("^/a b/ü"), {{"x:0", floats({1, 2}, {1, 2})}}), {2, 6});

  Session session(graph);
  session.initialize_variables();
  session.run({{graph.output("x:0"), floats({1, 2}, {1, 2})}}, {}, {train});
  save_checkpoint(session, folder / "state.safetensors");
  Session restored(graph);
  restore_checkpoint(restored, folder / "state.safetensors");
  CHECK(doubles(restored.read(graph.variable("onnx::MatMul_7"))) ==
        doubles(session.read(graph.variable("onnx::MatMul_7"))));
}

TEST_CASE_METHOD(ModelFiles, "a value of the file takes its name from a node that was built on the way") {
  onnx::ModelProto model = parsed("g (float[2] x) => (float[2] y) { a = Mean(x, x, x) \n y = Neg(a) }");
  model.mutable_graph()->mutable_node(1)->set_output(0, "a/AddV2");
  model.mutable_graph()->mutable_output(0)->set_name("a/AddV2");
  check_close(run(import_onnx(saved(model)).output("a/AddV2"), {{"x", floats({1, 2})}}), {-1, -2});
}

TEST_CASE_METHOD(ModelFiles, "a model joins a graph within a scope, on the user's values, and in part") {
  Graph graph;
  const Output mine = graph.placeholder<float>("mine", {any, 2});
  for (const char* name : {"first", "second"}) {
    const Graph::NameScope scope = graph.scope(name);
    imported(affine, {.outputs = {"scaled"}, .inputs = {{"x", -mine}}});
  }
  check_close(run(graph.output("second/scaled"), {{"mine", floats({1, 2}, {1, 2})}}), {-2, -6});
  CHECK_ERROR(graph.output("first/y"), NotFound, "first/y");
  CHECK_ERROR(imported(affine, {.inputs = {{"x", cast<double>(mine)}}}), InvalidArgument, "input \"x\"", "float64");
  CHECK_ERROR(imported(affine, {.outputs = {"z"}}), NotFound, "model.onnx", "no value \"z\"");
  CHECK(imported(affine, {.shapes = {{"x", {5, any}}}}).output("y").shape() == Shape{5, 2});
}

TEST_CASE_METHOD(ModelFiles, "a failed import leaves the graph as it was") {
  Graph graph;
  graph.placeholder<float>("y", {});
  const auto thaw = [](const std::string&) { return true; };
  CHECK_ERROR(imported(affine, {.into = graph, .thaw = thaw}), InvalidArgument, "already has", "\"y\"");
  CHECK(graph.nodes().size() == 1);
  CHECK(graph.variables().empty());
  CHECK_ERROR(graph.placeholder<float>("a:b", {}), InvalidArgument, "colon");
}

TEST_CASE_METHOD(ModelFiles, "arithmetic on free extents keeps the known ones known") {
  const Graph graph = imported(R"(g (float[N, 6] x, float[1, 1, 2] b) => (float[N, 3, 2] y)
      <int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] minus = {-1}> {
    shape = Shape(x)
    rows = Gather(shape, zero)
    width = Gather(shape, one)
    half = Div(width, two)
    wanted = Concat<axis = 0>(rows, half, minus)
    pairs = Reshape(x, wanted)
    is_open = Equal(wanted, minus)
    closed = Where(is_open, one, wanted)
    spread = Expand(b, closed)
    y = Add(pairs, spread)
  })");
  CHECK(graph.output("spread").shape() == Shape{any, 3, 2});
  CHECK(detail::type_of(graph.output("y")).shape[0] == detail::type_of(graph.output("x")).shape[0]);
  const Tensor y = run(graph.output("y"), {{"x", floats(Doubles(12, 1), {2, 6})}, {"b", floats({1, 2}, {1, 1, 2})}});
  check_close(y, {2, 3, 2, 3, 2, 3, 2, 3, 2, 3, 2, 3});
}

TEST_CASE_METHOD(ModelFiles, "a fed shape keeps the meaning of 0 and -1, and fed axes are refused with a remedy") {
  const Graph graph = imported("g (float[2, 3] x, int64[3] s) => (float[A, B, C] y) { y = Reshape(x, s) }");
  const Tensor shape = Tensor::from<std::int64_t>({0, 1, -1}, {3});
  CHECK(run(graph.output("y"), {{"x", floats(Doubles(6), {2, 3})}, {"s", shape}}).shape() == Shape{2, 1, 3});
  CHECK_ERROR(imported("g (float[2] x, int64[1] a) => (float[A, B] y) { y = Unsqueeze(x, a) }"), InvalidArgument,
              "node \"y\" (Unsqueeze)", "\"a\"", "ImportOptions::inputs");
}

TEST_CASE_METHOD(ModelFiles, "a feed for what the import has folded is refused, and not ignored") {
  const std::string text = R"(g (float[2] x) => (float y, float[2] z) <float a = {1.0}, float zero = {0.0}> {
    place = Cast<to = 7>(a)
    y = Gather(x, place)
    is_up = Greater(a, zero)
    z = Where(is_up, x, a)
  })";
  const std::map<std::string, Tensor> inputs = {{"x", floats({5, 6})}, {"a", Tensor::scalar(0.0F)}};
  const Graph graph = imported(text);
  CHECK_ERROR(run(graph.output("y"), inputs), InvalidArgument, "\"a\" cannot be fed");
  check_close(run(gradients(graph.output("z"), {graph.output("a")})[0], {{"x", floats({5, 6})}}), {0});
  check_close(run(imported(text, {.outputs = {"z", "a"}}).output("z"), inputs), {0, 0});
}

TEST_CASE_METHOD(ModelFiles, "a slice that goes backwards from before its axis starts at the first element") {
  const Graph graph =
      imported(R"(g (float[N] x) => (float[M] y) <int64[1] far = {-9}, int64[1] first = {0}, int64[1] back = {-1}> {
    y = Slice(x, far, far, first, back)
  })");
  check_close(run(graph.output("y"), {{"x", floats({5, 6})}}), {5});
}

TEST_CASE_METHOD(ModelFiles, "an op has the meaning of the model's opset, or is refused") {
  const std::string softmax = "g (float[1, 2, 2] x) => (float[1, 2, 2] y) { y = Softmax<axis = 1>(x) }";
  const Tensor zeros = floats(Doubles(4), {1, 2, 2});
  check_close(run(imported(softmax, {}, 12).output("y"), {{"x", zeros}}), Doubles(4, 0.25));
  check_close(run(imported(softmax, {}, 13).output("y"), {{"x", zeros}}), Doubles(4, 0.5));
  const std::string old = R"(g (float[3] x) => (float[2] y) {
    part = Slice<starts = [1], ends = [9]>(x)
    y = Clip<min = 2.5>(part)
  })";
  check_close(run(imported(old, {}, 9).output("y"), {{"x", floats({1, 2, 3})}}), {2.5, 3});
  const std::string sum = "g (float[2, 2] x, float[2] b) => (float[2, 2] y) { y = Add<broadcast = 1, axis = 0>(x, b) }";
  CHECK_ERROR(imported(sum, {}, 6), NotFound, "Add of opset 6");
  CHECK_ERROR(imported(sum), NotFound, "Add with the attribute broadcast");
  CHECK_ERROR(imported(affine, {}, 1000), NotFound, "opset 1000");
}

TEST_CASE_METHOD(ModelFiles, "local functions pass on attributes, and have opsets and defaults of their own") {
  onnx::ModelProto model = parsed(R"(g (float[2] x) => (float[2] y, float[2] z) {
      y = local.Twice<slope = 0.5>(x)
      z = local.Leaky(x)
    }
    <domain: "local", opset_import: ["" : 17, "local" : 1]>
    Twice <slope> (a) => (c) {
      b = local.Leaky<steepness: float = @slope>(a)
      c = local.Leaky<steepness: float = @slope>(b)
    }
    <domain: "local", opset_import: ["" : 9]>
    Leaky <steepness> (a, unused) => (b) { b = LeakyRelu<alpha: float = @steepness>(a) })");
  const Tensor x = floats({-8, 8});
  check_close(run(import_onnx(saved(model)).output("y"), {{"x", x}}), {-2, 8});
  check_close(run(import_onnx(saved(model)).output("z"), {{"x", x}}), {-0.08, 8});

  // Field 11 of a function, its defaults, is newer than the oldest package.
  onnx::AttributeProto fallback;
  fallback.set_name("steepness");
  fallback.set_type(onnx::AttributeProto::FLOAT);
  fallback.set_f(0.25);
  const std::string bytes = fallback.SerializeAsString();
  REQUIRE(
      model.mutable_functions(1)->MergeFromString(std::string{11 << 3 | 2, static_cast<char>(bytes.size())} + bytes));
  check_close(run(import_onnx(saved(model)).output("z"), {{"x", x}}), {-2, 8});
}

TEST_CASE_METHOD(ModelFiles, "nodes may be in any order, and a long chain of them needs no recursion") {
  onnx::ModelProto model = parsed("g (float[1] v0) => (float[1] y) { y = Identity(v20000) }");
  for (int i = 20000; i > 0; --i) {
    onnx::NodeProto& node = *model.mutable_graph()->add_node();
    node.set_op_type("Neg");
    node.add_input(fmt::format("v{}", i - 1));
    node.add_output(fmt::format("v{}", i));
  }
  check_close(run(import_onnx(saved(model)).output("y"), {{"v0", floats({3})}}), {3});
}

}  // namespace
}  // namespace symgrad::test
