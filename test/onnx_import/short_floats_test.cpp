#include "model_text.hpp"

namespace symgrad::test {
namespace {

struct ShortFloatFiles : ModelFiles {
  DType dtype = GENERATE(DType::float16, DType::bfloat16);
  bool is_half = dtype == DType::float16;
  /// The bits of 1.5 and -2.
  std::array<int, 2> bits = {is_half ? 0x3E00 : 0x3FC0, 0xC000};
};

TEST_CASE_METHOD(ShortFloatFiles, "an ONNX model keeps its 16-bit weights, listed or raw, and trains them") {
  onnx::ModelProto model = parsed("g (float[N, 2] x) => (float[N] y) <float[2] w = {0.0, 0.0}> { y = MatMul(x, w) }");
  onnx::GraphProto& file = *model.mutable_graph();
  const auto type = is_half ? onnx::TensorProto::FLOAT16 : onnx::TensorProto::BFLOAT16;
  for (auto* value : {file.mutable_input(0), file.mutable_output(0)}) {
    value->mutable_type()->mutable_tensor_type()->set_elem_type(type);
  }
  onnx::TensorProto& weight = *file.mutable_initializer(0);
  weight.set_data_type(type);
  weight.clear_float_data();
  const bool is_raw = GENERATE(false, true);
  for (const int each : bits) {
    if (is_raw) weight.mutable_raw_data()->append({static_cast<char>(each & 0xFF), static_cast<char>(each >> 8)});
    if (!is_raw) weight.add_int32_data(each);
  }
  const Graph graph = import_onnx(saved(model), {.thaw = [](const std::string&) { return true; }});
  const Tensor x = tensor_of(dtype, {2, 1, 4, 0}, {2, 2});
  const Tensor y = run(graph.output("y"), {{"x", x}});
  CHECK(y.dtype() == dtype);
  CHECK(doubles(y) == Doubles{1, 6});

  const Operation train = GradientDescent({.learning_rate = 0.5}).minimize(reduce_sum(graph.output("y")));
  Session session(graph);
  session.initialize_variables();
  session.run({{graph.output("x"), x}}, {}, {train});
  CHECK(graph.variable("w").dtype() == dtype);
  CHECK(doubles(session.read(graph.variable("w"))) == Doubles{-1.5, -2.5});
}

TEST_CASE_METHOD(ShortFloatFiles, "an exported ONNX model rounds where the graph does") {
  Graph graph;
  const Output x = graph.placeholder("x", dtype, {any});
  const double tiny = detail::limits_of(dtype).epsilon / 2;
  const Output y = (x + tiny + tiny + graph.constant(tensor_of(dtype, {0, 2}, {2}))).named("y");
  export_onnx(folder / "sum.onnx", graph, {.outputs = {y}});
  const Tensor result = run(import_onnx(folder / "sum.onnx").output("y"), {{"x", tensor_of(dtype, {1, 1}, {2})}});
  CHECK(result.dtype() == dtype);
  CHECK(doubles(result) == Doubles{1, 3});
}

}  // namespace
}  // namespace symgrad::test
