// What ONNX's specification says, and its backend tests leave out.
#include "model_text.hpp"

namespace symgrad::test {
namespace {

// All scores are equal and the values are 1, 2, 4 and 8, so each of the two queries gets the mean of those it sees.
struct EqualScores : ModelFiles {
  Tensor attend(const std::string& attributes, std::int64_t valid_keys) const {
    const std::string text =
        "g (float[1, 1, 2, 1] q, float[1, 1, 4, 1] v, int64[1] n) => (float[1, 1, 2, 1] y) {"
        "y = Attention<" +
        attributes + ">(q, v, v, a, b, c, n) }";
    onnx::ModelProto model = parsed(text, 25);
    for (const int unused : {3, 4, 5}) model.mutable_graph()->mutable_node(0)->set_input(unused, "");
    return run(import_onnx(saved(model)).output("y"), {{"q", floats({0, 0}, {1, 1, 2, 1})},
                                                       {"v", floats({1, 2, 4, 8}, {1, 1, 4, 1})},
                                                       {"n", Tensor::from(std::vector{valid_keys})}});
  }
};

TEST_CASE_METHOD(EqualScores, "the queries of a causal Attention are the last of the valid keys") {
  check_close(attend("is_causal = 1", 3), {1.5, 7.0 / 3}, 1e-6, 1e-6);
  check_close(attend("is_causal = 1", 2), {1, 1.5}, 1e-6, 1e-6);
  check_close(attend("is_causal = 1", 1), {0, 1}, 1e-6, 1e-6);
  check_close(attend("is_causal = 0", 0), {0, 0}, 1e-6, 1e-6);
}

TEST_CASE_METHOD(EqualScores, "Attention has a sliding window") {
  check_close(attend("is_causal = 1, left_window_size = 1", 4), {3, 6}, 1e-6, 1e-6);
  check_close(attend("left_window_size = 0, right_window_size = 1", 3), {3, 4}, 1e-6, 1e-6);
  CHECK_ERROR(attend("left_window_size = -2", 4), InvalidArgument, "window", "-2");
}

// Models in which h is x as float16.
struct MixedDtypes : ModelFiles {
  Graph with(const std::string& nodes) const {
    return imported(
        "g (float[2] x) => (float[2] x) <int64[4] four = {1, 1, 1, 2}> { h = Cast<to = 10>(x) \n" + nodes + "}", {},
        23);
  }
};

TEST_CASE_METHOD(MixedDtypes, "an output has the dtype of the input that the specification names") {
  const Graph norms = with("wide = RMSNormalization(h, x) \n narrow = RMSNormalization(x, h)");
  CHECK(norms.output("narrow").dtype() == DType::float16);
  check_close(run(norms.output("wide"), {{"x", floats({35000, 35000})}}), {35000, 35000}, 1e-6, 1e-6);

  const Graph batch = with(R"(one = ReduceMax(x)
      y, mean, variance = BatchNormalization<training_mode = 1, momentum = 0.5>(h, one, one, one, one))");
  CHECK(batch.output("y").dtype() == DType::float16);
  check_close(run(batch.output("variance"), {{"x", floats({0, 1000})}}), {(1000 + 500 * 500) / 2.0}, 1e-6, 1e-6);

  const Graph attention = with("q = Reshape(h, four) \n v = Reshape(x, four) \n y, keys, values = Attention(q, q, v)");
  CHECK(attention.output("y").dtype() == DType::float16);
  CHECK(attention.output("keys").dtype() == DType::float16);
  CHECK(attention.output("values").dtype() == DType::float32);
}

TEST_CASE_METHOD(MixedDtypes, "Pow does not round its exponent to the dtype of its base") {
  const Graph graph = with("odd = Constant<value_int = 2049>() \n y = Pow(h, odd)");
  CHECK(graph.output("y").dtype() == DType::float16);
  CHECK(doubles(run(graph.output("y"), {{"x", floats({-1, 1})}})) == Doubles{-1, 1});
}

TEST_CASE_METHOD(ModelFiles, "a subgraph of IR version 3 lists its initializers after its inputs") {
  onnx::ModelProto model = parsed(R"(g (float[1] x) => (float[1] y) <int64 steps = {3}, bool yes = {1}> {
        y = Loop(steps, yes, x) <body = step (int64 i, bool c, float[1] a, float[1] two) => (bool c, float[1] b) {
          b = Mul(a, two)
        }>
      })",
                                  8);
  model.set_ir_version(3);
  CHECK_ERROR(import_onnx(saved(model)), DataLoss, "takes 4 values, but gets 3");

  onnx::TensorProto& two =
      *model.mutable_graph()->mutable_node(0)->mutable_attribute(0)->mutable_g()->add_initializer();
  two.set_name("two");
  two.set_data_type(onnx::TensorProto::FLOAT);
  two.add_dims(1);
  two.add_float_data(2);
  CHECK(doubles(run(import_onnx(saved(model)).output("y"), {{"x", floats({5})}})) == Doubles{40});
}

TEST_CASE_METHOD(ModelFiles, "Abs, Sign, Shrink and ReduceL2 take the integers that the specification lists") {
  const Graph graph = imported(R"(g (float[3] x) => (float[3] x) <int32[3] n = {3, -4, 0}> {
        bytes = Cast<to = 2>(x)
        magnitude = Abs(bytes)
        sign = Sign(bytes)
        shrunk = Shrink<bias = 1.0>(n)
        length = ReduceL2(n)
      })");
  const auto values = [&](const char* name) { return doubles(run(graph.output(name), {{"x", floats({0, 1, 200})}})); };
  CHECK(values("magnitude") == Doubles{0, 1, 200});
  CHECK(values("sign") == Doubles{0, 1, 1});
  CHECK(values("shrunk") == Doubles{2, -3, 0});
  CHECK(values("length") == Doubles{5});
  CHECK(graph.output("sign").dtype() == DType::uint8);
  CHECK(graph.output("shrunk").dtype() == DType::int32);
  CHECK(graph.output("length").dtype() == DType::int32);
}

}  // namespace
}  // namespace symgrad::test
