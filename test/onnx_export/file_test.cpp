// What the file holds, and what is refused.
#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>

#include "support/onnx_round_trip.hpp"

namespace symgrad::test {
namespace {

struct Exported {
  onnx::GraphProto write(const Graph& written, const ExportOptions& options = {}) const {
    export_onnx(path, written, options);
    onnx::ModelProto model;
    REQUIRE(model.ParseFromString(contents_of(path)));
    return model.graph();
  }

  void refuse(const ExportOptions& options, const std::vector<std::string>& parts) const {
    for (const std::string& part : parts) CHECK_THROWS_WITH(export_onnx(path, graph, options), ContainsSubstring(part));
    CHECK(folder.entries() == 0);
  }

  Session initialized() const {
    Session session(graph);
    session.initialize_variables();
    return session;
  }

  TemporaryFolder folder;
  std::filesystem::path path = folder / "model.onnx";
  Graph graph;
};

std::string names_in(const auto& entries) {
  std::vector<std::string> names;
  for (const auto& entry : entries) names.push_back(entry.name());
  return fmt::format("{}", fmt::join(names, " "));
}

std::string ops_in(const onnx::GraphProto& graph) {
  std::vector<std::string> ops;
  for (const onnx::NodeProto& node : graph.node()) {
    if (node.op_type() != "Constant") ops.push_back(node.op_type());
  }
  return fmt::format("{}", fmt::join(ops, " "));
}

Output small_network(const Output& images) {
  const Output first = max_pool(layers::Conv2D("first", 4, {.activation = relu})(images));
  const Output means = reduce_mean(layers::Conv2D("second", 5, {.size = {2, 2}})(first), {.axes = {1, 2}});
  return layers::LayerNorm("norm")(layers::Dense("dense", 3)(means)).named("scores");
}

TEST_CASE_METHOD(Exported, "a network is written with ONNX's own ops, and one transpose at its edge") {
  small_network(graph.placeholder<float>("images", {any, 8, 8, 2}));
  const Session session = initialized();
  const onnx::GraphProto file = write(graph, {.freeze = session});
  CHECK(ops_in(file) == "Transpose Conv Relu MaxPool Conv ReduceMean Gemm LayerNormalization");
  CHECK(names_in(file.input()) == "images");
  CHECK(names_in(file.output()) == "scores");
  CHECK(names_in(file.initializer()) ==
        "first/weight first/bias second/weight second/bias dense/weight dense/bias norm/gain norm/bias");
  const std::string batch = file.input(0).type().tensor_type().shape().dim(0).dim_param();
  CHECK(batch != "");
  CHECK(file.output(0).type().tensor_type().shape().dim(0).dim_param() == batch);

  const std::string bytes = contents_of(path);
  Graph same;
  small_network(same.placeholder<float>("images", {any, 8, 8, 2}));
  Session other(same);
  other.initialize_variables();
  write(same, {.freeze = other});
  CHECK(contents_of(path) == bytes);
}

TEST_CASE_METHOD(Exported, "batch norm and hard activations are ONNX's ops, and sequences stay channels-first",
                 "[onnx]") {
  std::mt19937 random(1);
  const Output x = graph.placeholder<float>("x", {any, 8, 8, 2});
  const Output normalized = layers::BatchNorm("norm")(layers::Conv2D("conv", 3)(x), false);
  const Output y = hard_sigmoid(layers::Conv2D("next", 2)(hard_swish(normalized)), {0.3, 0.4});
  const Output sequences = graph.placeholder<float>("sequences", {any, any, 2});
  const Output z = layers::Conv1D("second", 2)(relu(layers::Conv1D("first", 3)(sequences)));
  Session session = initialized();
  for (const Variable& variable : graph.variables()) {
    if (is_float(variable.dtype()))
      session.write(variable, random_tensor(random, DType::float32, variable.shape(), 0.1, 0.5));
  }
  CHECK(ops_in(write(graph, {.outputs = {y}, .freeze = session})) ==
        "Transpose Conv BatchNormalization HardSwish Conv HardSigmoid Transpose");
  check_round_trip("fused", {session, {{"x", random_tensor(random, DType::float32, {2, 8, 8, 2}, -3, 1)}}, {y}});
  const onnx::GraphProto file = write(graph, {.outputs = {z}, .freeze = session});
  CHECK(std::ranges::count(file.node(), "Transpose", &onnx::NodeProto::op_type) == 2);
}

TEST_CASE_METHOD(Exported, "a model that is imported, trained and written back keeps its form") {
  small_network(transpose(graph.placeholder<float>("images", {any, 2, 8, 8}), {0, 2, 3, 1}));
  const onnx::GraphProto before = write(graph, {.freeze = initialized()});
  const Graph imported = import_onnx(path, {.thaw = [](const std::string&) { return true; }});
  const Output scores = imported.output("scores");
  const Operation step = Adam({.learning_rate = 0.1}).minimize(reduce_sum(square(scores - 1)));
  std::mt19937 random(1);
  const Tensor images = random_tensor(random, DType::float32, {3, 2, 8, 8});
  Session session(imported);
  session.initialize_variables();
  session.run({{imported.output("images"), images}}, {}, {step});

  const onnx::GraphProto after = write(imported, {.freeze = session});
  CHECK(ops_in(after) == "Conv Relu MaxPool Conv ReduceMean Gemm LayerNormalization");
  CHECK(names_in(after.output()) == "scores");
  CHECK(names_in(after.initializer()) == names_in(before.initializer()));
  CHECK(after.input(0).SerializeAsString() == before.input(0).SerializeAsString());
  const Graph again = import_onnx(path);
  check_close(Session(again).run({{again.output("images"), images}}, {again.output("scores")})[0],
              doubles(session.run({{imported.output("images"), images}}, {scores})[0]), 1e-5, 1e-6);
}

TEST_CASE_METHOD(Exported, "by default a loss and its gradients are outputs, but nothing that only trains") {
  const Output x = graph.placeholder<float>("x", {any, 2});
  const Variable w = graph.variable<float>("w", {2}, init::zeros());
  const Output loss = reduce_mean(exp(x * w)).named("loss");
  SECTION("gradients") {
    gradients(loss, {w})[0].dense().named("slope");
    CHECK(names_in(write(graph).output()) == "loss slope");
  }
  SECTION("training") {
    std::ignore = count_step(Adam().minimize(loss));
    CHECK(names_in(write(graph).output()) == "loss");
  }
}

TEST_CASE_METHOD(Exported, "a variable needs a Session unless it starts as a constant") {
  const Output fixed = (2 * graph.variable("fixed", Tensor::from<float>({1, 2}))).named("doubled");
  const Output drawn = 2 * graph.variable<float>("drawn", {2}, init::normal(1));
  refuse({.outputs = {drawn}}, {"\"drawn\"", "ExportOptions::freeze"});
  refuse({.outputs = {fixed}, .freeze = Session(Graph())}, {"a Session of another graph"});
  write(graph, {.outputs = {fixed}});
  const Graph again = import_onnx(path);
  check_close(Session(again).run({}, {again.output("doubled")})[0], {2, 4});
}

TEST_CASE_METHOD(Exported, "a pinned flag turns off dropout and the writes of batch norm") {
  const Output x = graph.placeholder<float>("x", {any, 2});
  const Output training = graph.placeholder<bool>("training", {});
  const Output y = layers::Dropout(0.5)(layers::BatchNorm("norm")(x, training), training).named("y");
  Session session = initialized();
  refuse({.outputs = {y}, .freeze = session}, {"cannot write a variable", "\"training\""});
  const onnx::GraphProto file = write(graph, {.outputs = {y}, .freeze = session, .pinned = {{training, false}}});
  CHECK(names_in(file.input()) == "x");
  CHECK_THAT(ops_in(file), !ContainsSubstring("Random"));
  const Graph again = import_onnx(path);
  const Tensor rows = Tensor::from<float>({1, 2, 3, 5}, {2, 2});
  check_close(Session(again).run({{again.output("x"), rows}}, {again.output("y")})[0],
              doubles(session.run({{x, rows}, {training, false}}, {y})[0]));
}

TEST_CASE_METHOD(Exported, "all ops that ONNX cannot express are in one message") {
  const Output x = graph.placeholder<float>("x", {2, 2});
  const OpDef own = elementwise_op("Exp", [](double value) { return value + 1; });
  const auto step = [](const Outputs& carry, const Output&) {
    return ScanResult{{erfinv(carry[0]).named("inner")}, {}};
  };
  const Output y = scan_steps(step, {bessel_i0e(x).named("bessel")}, 3).carry[0] + apply_op(own, {x}, {}, "own")[0];
  refuse({.outputs = {y}}, {"BesselI0e (node \"bessel\"), Erfinv (node \"inner\"), Exp (node \"own\")"});
}

TEST_CASE_METHOD(Exported, "random ops keep their distributions, unless a gradient would draw them again") {
  const Output x = graph.placeholder<float>("x", {});
  const auto noisy = [&](const Outputs& carry) { return Outputs{carry[0] * (2 + random_uniform(graph, {}))}; };
  const Output grown = while_loop([](const Outputs& carry) { return carry[0] < 9; }, noisy, {x})[0];
  refuse({.outputs = {grown, gradients(grown, {x})[0].dense()}}, {"RandomUniform in a step that is computed twice"});

  const Output product = random_normal(graph, {40000}) * random_normal(graph, {40000});
  write(graph, {.outputs = {stack({reduce_mean(product), reduce_mean(square(product))}).named("moments")}});
  const Graph again = import_onnx(path);
  Session session(again);
  session.initialize_variables();
  check_close(session.run({}, {again.output("moments")})[0], {0, 1}, 0, 0.06);
}

TEST_CASE_METHOD(Exported, "the weights of a model that is too large go into a second file") {
  std::mt19937 random(1);
  const Tensor weights = random_tensor(random, DType::float32, {1001});
  const Output sum = graph.variable("a", weights) + 2 * graph.variable("b", weights);
  detail::onnx_export::write_model(path, graph, {.outputs = {{"sum", sum}}, .most_bytes = 5000});
  CHECK(std::filesystem::file_size(path) < 1000);
  CHECK(std::filesystem::file_size(folder / "model.onnx.data") == 4096 + 4004);
  const Graph again = import_onnx(path);
  check_close(Session(again).run({}, {again.output("sum") / 3})[0], doubles(weights));
}

TEST_CASE_METHOD(Exported, "a long chain needs no deep stack") {
  Output x = graph.placeholder<float>("x", {});
  for (int i = 0; i < 30000; ++i) x = sin(x);
  CHECK(write(graph).node_size() == 30000);
}

}  // namespace
}  // namespace symgrad::test
