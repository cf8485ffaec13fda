#include "model_text.hpp"

namespace symgrad::test {
namespace {

Tensor steps(std::int64_t count) { return Tensor::scalar(count); }

TEST_CASE_METHOD(ModelFiles, "branches may differ in extents, and one that cannot be taken need not fit") {
  const Graph graph = imported(R"(g (float[2] x, bool c) => (float[N] y) {
    y = If(c) <then_branch = t () => (float[4] r) { r = Concat<axis = 0>(x, x) },
               else_branch = e () => (float[2] r) { r = Mul(x, x) }>
  })");
  const Output slope = gradients(graph.output("y"), {graph.output("x")})[0];
  check_close(run(graph.output("y"), {{"x", floats({1, 3})}, {"c", Tensor::scalar(true)}}), {1, 3, 1, 3});
  check_close(run(slope, {{"x", floats({1, 3})}, {"c", Tensor::scalar(false)}}), {2, 6});

  const Graph squeezing = imported(R"(g (float[N, 3] x) => (float[N, 3] y) <int64[1] one = {1}> {
    width = Shape<start = 1>(x)
    is_one = Equal(width, one)
    y = If(is_one) <then_branch = t () => (float[N] r) { r = Squeeze(x, one) },
                    else_branch = e () => (float[N, 3] r) { r = Identity(x) }>
  })");
  CHECK(squeezing.output("y").shape() == Shape{any, 3});
}

// It doubles until it passes the bound, and stacks each value.
constexpr const char* doubling = R"(g (float x, float bound, int64 most, bool starts) => (float last, float[N] all) {
  last, all = Loop(most, starts, x) <body = b (int64 i, bool c, float v) => (bool again, float next, float row) {
    next = Add(v, v)
    again = Less(next, bound)
    row = Mul(v, v)
  }>
})";

TEST_CASE_METHOD(ModelFiles, "a loop ends by its count or its condition, stacks its steps, and has gradients") {
  const Graph graph = imported(doubling);
  const auto value = [&](const Output& wanted, std::int64_t most, bool starts = true) {
    return run(wanted, {{"x", Tensor::scalar(1.0F)},
                        {"bound", Tensor::scalar(5.0F)},
                        {"most", steps(most)},
                        {"starts", Tensor::scalar(starts)}});
  };
  check_close(value(graph.output("all"), 100), {1, 4, 16});
  check_close(value(graph.output("all"), 2), {1, 4});
  check_close(value(graph.output("last"), 100), {8});
  check_close(value(graph.output("last"), -1), {1});
  CHECK(value(graph.output("all"), 100, false).shape() == Shape{0});
  check_close(value(gradients(graph.output("all"), {graph.output("x")})[0], 100), {42});
}

TEST_CASE_METHOD(ModelFiles, "a loop of any length may append to a sequence") {
  const Graph graph = imported(R"(g (float[N, 2] x) => (float[M] y) <int64 zero = {0}, bool yes = {1}> {
    shape = Shape(x)
    count = Gather(shape, zero)
    first = Gather(x, zero)
    start = SequenceConstruct(first)
    all = Loop(count, yes, start) <body = b (int64 i, bool c, float[] s) => (bool again, float[] more) {
      row = Gather(x, i)
      squared = Mul(row, row)
      negated = Neg(row)
      some = SequenceInsert(s, squared)
      more = SequenceInsert(some, negated)
      again = Identity(c)
    }>
    y = ConcatFromSequence<axis = 0>(all)
  })");
  CHECK(count_of(graph, "While") == 0);
  const Tensor x = floats({1, 2, 3, 4}, {2, 2});
  check_close(run(graph.output("y"), {{"x", x}}), {1, 2, 1, 4, -1, -2, 9, 16, -3, -4});
  check_close(run(gradients(graph.output("y"), {graph.output("x")})[0], {{"x", x}}), {2, 4, 5, 7});
}

TEST_CASE_METHOD(ModelFiles, "a carry may change its shape if the steps are known") {
  const std::string loop = R"(y = Loop(count, yes, x) <body = b (int64 i, bool c, float[N] v) => (bool d, float[M] w) {
      w = Concat<axis = 0>(v, x)
      d = Identity(c)
    }>
  })";
  const Graph graph = imported("g (float[1] x) => (float[N] y) <int64 count = {2}, bool yes = {1}> {" + loop);
  check_close(run(graph.output("y"), {{"x", floats({7})}}), {7, 7, 7});
  CHECK_ERROR(imported("g (float[1] x, int64 count) => (float[N] y) <bool yes = {1}> {" + loop), InvalidArgument,
              "node \"y\" (Loop)", "shape");
}

TEST_CASE_METHOD(ModelFiles, "a few known steps may give parts of unequal sizes, or swap two sequences") {
  const Graph chunks = imported(R"(g (float[5] x) => (float[5] y)
      <int64 count = {3}, bool yes = {1}, int64[1] two = {2}> {
    none = SequenceEmpty()
    all = Loop(count, yes, none) <body = b (int64 i, bool c, float[] s) => (bool again, float[] more) {
      start = Mul(i, two)
      stop = Add(start, two)
      part = Slice(x, start, stop)
      more = SequenceInsert(s, part)
      again = Identity(c)
    }>
    y = ConcatFromSequence<axis = 0>(all)
  })");
  check_close(run(chunks.output("y"), {{"x", floats({1, 2, 3, 4, 5})}}), {1, 2, 3, 4, 5});

  const Graph swapping = imported(R"(g (float[1] x) => (float[N] y) <int64 count = {2}, bool yes = {1}> {
    none = SequenceEmpty()
    negated = Neg(x)
    first, second = Loop(count, yes, none, none) <body = b (int64 i, bool c, float[] s, float[] t) => (bool d, float[] u, float[] v) {
      u = SequenceInsert(t, x)
      v = SequenceInsert(s, negated)
      d = Identity(c)
    }>
    y = ConcatFromSequence<axis = 0>(first)
  })");
  check_close(run(swapping.output("y"), {{"x", floats({1})}}), {-1, 1});
}

TEST_CASE_METHOD(ModelFiles, "an extent in a branch that is not taken may be negative outside it") {
  const Graph graph =
      imported(R"(g (float[N] x) => (int64[1] half) <int64[1] zero = {0}, int64[1] two = {2}, int64[1] five = {5}> {
    n = Shape(x)
    d = Sub(n, five)
    fits = Greater(d, zero)
    size = If(fits) <then_branch = t () => (int64[1] r) { z = ConstantOfShape(d) r = Shape(z) },
                     else_branch = e () => (int64[1] r) { r = Identity(zero) }>
    half = Div(d, two)
  })");
  check_close(run(graph.output("half"), {{"x", floats({0, 0})}}), {-1});
}

TEST_CASE_METHOD(ModelFiles, "a sequence that a free extent has made can be measured and indexed") {
  const Graph graph = imported(R"(g (float[2, N] x, int64 i) => (float[2] y, int64 n) {
    columns = SplitToSequence<axis = 1, keepdims = 0>(x)
    y = SequenceAt(columns, i)
    n = SequenceLength(columns)
  })");
  const Tensor x = floats({1, 2, 3, 4, 5, 6}, {2, 3});
  check_close(run(graph.output("y"), {{"x", x}, {"i", steps(-1)}}), {3, 6});
  check_close(run(graph.output("n"), {{"x", x}}), {3});
}

TEST_CASE_METHOD(ModelFiles, "a scan takes and stacks along any axis, in either direction") {
  const Graph graph = imported(R"(g (float[2] s, float[2, 3] x) => (float[2] total, float[2, 3] sums) {
    total, sums = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                              scan_output_axes = [-1], scan_output_directions = [1],
                              body = b (float[2] a, float[2] v) => (float[2] next, float[2] row) {
      next = Add(a, v)
      row = Identity(next)
    }>
  })");
  check_close(run(graph.output("sums"), {{"s", floats({0, 100})}, {"x", floats({1, 2, 3, 4, 5, 6}, {2, 3})}}),
              {6, 5, 3, 115, 111, 106});
}

TEST_CASE_METHOD(ModelFiles, "a recurrent op reads each sequence only up to its length, in both directions") {
  const Graph graph = imported(R"(g (float[T, B, 1] x, int32[B] lengths) => (float[T, 2, B, 1] y, float[2, B, 1] h)
      <float[2, 1, 1] w = {1.0, 1.0}, float[2, 1, 1] r = {2.0, 2.0}, float[2, 2] b = {0.0, 0.0, 0.0, 0.0}> {
    y, h = RNN<direction = "bidirectional", hidden_size = 1, activations = ["Relu", "Relu"]>(x, w, r, b, lengths)
  })");
  const std::map<std::string, Tensor> inputs = {{"x", floats({1, 1, 2, 2, 3, std::nan("")}, {3, 2, 1})},
                                                {"lengths", Tensor::from<int>({3, 2}, {2})}};
  check_close(run(graph.output("y"), inputs), {1, 1, 17, 5, 4, 4, 8, 2, 11, 0, 3, 0});
  check_close(run(graph.output("h"), inputs), {11, 4, 17, 5});
}

}  // namespace
}  // namespace symgrad::test
