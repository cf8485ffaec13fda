// Formulas that exporters write out become one op. Listing a value inside one keeps it as written, for comparison.
#include "model_text.hpp"

namespace symgrad::test {
namespace {

struct Formulas : ModelFiles {
  /// The nodes make `y` from `x`, and have a value called `inner`.
  void check(const std::string& nodes, std::string_view op, bool is_recognised = true) {
    INFO(nodes);
    const std::string text = R"(g (float[N, 4, 4] x, bool[N, 4, 4] mask) => (float[N, 4, 4] y) <
        float zero = {0.0}, float half = {0.5}, float one = {1.0}, float two = {2.0}, float three = {3.0},
        float root = {1.4142135}, float cubic = {0.044715}, float slope = {0.7978845608}, float tiny = {0.001},
        float lowest = {-3.4028234e38}, float[1, 4] offsets = {0.0, -1.0, 0.0, 0.0},
        float[4, 4] ones = {1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0}> {
      never = Log(zero)
      turned = Transpose<perm = [0, 2, 1]>(x)
      )" + nodes + "}";
    const Graph merged = imported(text);
    const Graph written = imported(text, {.outputs = {"y", "inner", "mask"}});
    CHECK((count_of(merged, op) > 0) == is_recognised);
    std::mt19937 random(1);
    Doubles shown(32, 1);
    for (const int hidden : {1, 4, 5, 6, 7, 18, 31}) shown[hidden] = 0;  // The second query sees no key.
    const std::map<std::string, Tensor> inputs = {{"x", random_tensor(random, DType::float32, {2, 4, 4}, -2, 2)},
                                                  {"mask", tensor_of(DType::boolean, shown, {2, 4, 4})}};
    const auto results = [&](const Graph& graph, bool differentiates) {
      const Output y = graph.output("y");
      const Output value = differentiates ? Output(gradients(sin(y), {graph.output("x")})[0]) : y;
      return doubles(run(where(is_nan(value), 1e9, value), inputs));
    };
    check_close(results(merged, false), results(written, false), 1e-5, 1e-5);
    if (nodes.find("never") == std::string::npos)
      check_close(results(merged, true), results(written, true), 1e-4, 1e-5);
  }

  static std::string attention_with(const std::string& masking, const std::string& weights = "y = MatMul(inner, x)") {
    return "q = Mul(x, half) \n product = MatMul(q, turned) \n scores = Div(product, three) \n" + masking +
           "\n inner = Softmax(masked) \n" + weights;
  }
};

TEST_CASE_METHOD(Formulas, "GELU and SiLU are recognised in any order of their factors") {
  const std::string gate = "a = Div(x, root) \n inner = Erf(a) \n gate = Add(inner, one) \n";
  check(gate + "b = Mul(x, gate) \n y = Mul(b, half)", "GeluErf");
  check(gate + "b = Mul(half, x) \n y = Mul(b, gate)", "GeluErf");
  check(gate + "b = Div(gate, two) \n y = Mul(x, b)", "GeluErf");
  check(gate + "b = Mul(turned, gate) \n y = Mul(b, half)", "GeluErf", false);
  check("a = Div(x, two) \n inner = Erf(a) \n g = Add(inner, one) \n b = Mul(x, g) \n y = Mul(b, half)", "GeluErf",
        false);
  const std::string rest = R"(b = Mul(cubic, cube) c = Add(x, b) d = Mul(slope, c) inner = Tanh(d)
                              gate = Add(one, inner) e = Mul(half, gate) y = Mul(x, e))";
  check("cube = Pow(x, three) \n" + rest, "Gelu");
  check("s = Mul(x, x) \n cube = Mul(x, s) \n" + rest, "Gelu");
  check("cube = Pow(x, two) \n" + rest, "Gelu", false);
  check("inner = Sigmoid(x) \n y = Mul(inner, x)", "Silu");
  check("inner = Sigmoid(turned) \n y = Mul(inner, x)", "Silu", false);
}

TEST_CASE_METHOD(Formulas, "a layer norm is recognised along any one axis") {
  const auto norm = [](int mean_axis, int variance_axis) {
    return fmt::format(R"(mean = ReduceMean<axes = [{}]>(x) inner = Sub(x, mean) squared = Pow(inner, two)
        variance = ReduceMean<axes = [{}]>(squared) sum = Add(variance, tiny) spread = Sqrt(sum) y = Div(inner, spread))",
                       mean_axis, variance_axis);
  };
  check(norm(-1, 2), "Standardize");
  check(norm(1, 1), "Standardize");
  check(norm(1, 2), "Standardize", false);
}

TEST_CASE_METHOD(Formulas, "attention is recognised, and a query that sees no key gets what the formula gives it") {
  const std::string guarded = "bad = IsNaN(inner) \n weights = Where(bad, zero, inner) \n y = MatMul(weights, x)";
  const std::string added = "\n masked = Add(scores, bias)";
  check(attention_with("masked = Identity(scores)"), "Attention");
  check(attention_with("bias = Where(mask, zero, never)" + added, guarded), "Attention");
  check(attention_with("bias = Where(mask, zero, never)" + added), "Attention");
  check(attention_with("masked = Where(mask, scores, lowest)"), "Attention");
  check(attention_with("masked = Where(mask, lowest, scores)"), "Attention");
  check(
      attention_with(
          "upper = Trilu(ones) \n both = Transpose(upper) \n gap = Sub(ones, both) \n bias = Mul(gap, lowest)" + added),
      "Attention");
}

TEST_CASE_METHOD(Formulas, "a term that is added to the scores becomes the bias of attention") {
  const std::string biased = "biased = Add(scores, turned) \n";
  check(attention_with("bias = Where(mask, zero, lowest) \n masked = Add(scores, bias)"), "Attention");
  check(attention_with("masked = Add(scores, offsets)"), "Attention");
  check(attention_with("masked = Add(turned, scores)"), "Attention");
  check(attention_with("bias = Where(mask, x, never) \n masked = Add(scores, bias)"), "Attention");
  check(attention_with(biased + "masked = Where(mask, biased, never)"), "Attention");
  check(attention_with(biased + "masked = Where(mask, biased, lowest)"), "Attention", false);
}

TEST_CASE_METHOD(ModelFiles, "heads of keys and values that a model repeats are read as groups") {
  // The first repeats each head in place. The second tiles all heads, which is another order.
  for (const auto& [axis, key_heads] : {std::pair(2, 2), std::pair(1, 4)}) {
    const std::string text = fmt::format(R"(g (float[1, 4, 3, 2] q, float[1, 2, 3, 2] x) => (float[1, 4, 3, 2] y)
        <int64[1] axis = {{{}}}, int64[5] spread = {{1, 2, 2, 3, 2}}, int64[4] joined = {{1, 4, 3, 2}}> {{
      single = Unsqueeze(x, axis)
      several = Expand(single, spread)
      repeated = Reshape(several, joined)
      turned = Transpose<perm = [0, 1, 3, 2]>(repeated)
      scores = MatMul(q, turned)
      weights = Softmax(scores)
      y = MatMul(weights, repeated)
    }})",
                                         axis);
    const Graph merged = imported(text);
    REQUIRE(count_of(merged, "Attention") == 1);
    for (const Node& node : merged.nodes()) {
      if (node.op_type() == "Attention") CHECK(node.inputs()[1].shape()[1] == key_heads);
    }
    std::mt19937 random(1);
    const std::map<std::string, Tensor> inputs = {{"q", random_tensor(random, DType::float32, {1, 4, 3, 2})},
                                                  {"x", random_tensor(random, DType::float32, {1, 2, 3, 2})}};
    const auto slope = [&](const Graph& graph) {
      return doubles(run(gradients(sin(graph.output("y")), {graph.output("x")})[0], inputs));
    };
    check_close(slope(merged), slope(imported(text, {.outputs = {"y", "weights"}})), 1e-5, 1e-6);
  }
}

TEST_CASE_METHOD(ModelFiles, "a mask that attention no longer reads cannot be fed, unless it is listed") {
  const std::string text = R"(g (float[1, 2, 2] x) => (float[1, 2, 2] y)
      <bool[2, 2] lower = {1, 0, 1, 1}, int64[3] shape = {1, 2, 2}, float lowest = {-3.0e38}> {
    spread = Expand(lower, shape)
    scores = MatMul(x, x)
    masked = Where(spread, scores, lowest)
    weights = Softmax(masked)
    y = MatMul(weights, x)
  })";
  for (const std::string mask : {"lower", "spread"}) {
    const Graph merged = imported(text);
    const std::map<std::string, Tensor> inputs = {
        {"x", floats({1, 2, 3, 4}, {1, 2, 2})},
        {mask, tensor_of(DType::boolean, {0, 1, 1, 0}, merged.output(mask).shape())}};
    CHECK_ERROR(run(merged.output("y"), inputs), InvalidArgument, "cannot be fed");
    check_close(run(imported(text, {.outputs = {"y", mask}}).output("y"), inputs), {3, 4, 1, 2});
  }
}

TEST_CASE_METHOD(ModelFiles, "a value inside a recognised formula can be fetched, and is kept apart if it is listed") {
  const std::string text = "g (float[1] x) => (float[1] y) { inner = Sigmoid(x) \n y = Mul(x, inner) }";
  const Graph graph = imported(text);
  check_close(run(graph.output("inner"), {{"x", floats({0})}}), {0.5});
  CHECK_ERROR(gradients(graph.output("y"), {graph.output("inner")}), InvalidArgument, "inner",
              "ImportOptions::outputs");
  CHECK_ERROR(run(graph.output("y"), {{"x", floats({0})}, {"inner", floats({1})}}), InvalidArgument, "cannot be fed");
  check_close(run(gradients(graph.output("inner"), {graph.output("x")})[0], {{"x", floats({0})}}), {0.25});
  const Graph kept = imported(text, {.outputs = {"y", "inner"}});
  check_close(run(gradients(kept.output("y"), {kept.output("inner")})[0], {{"x", floats({3})}}), {3});
}

}  // namespace
}  // namespace symgrad::test
