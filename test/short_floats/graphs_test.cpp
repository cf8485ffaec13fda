// What ops, variables and gradients mean on 16-bit floats.
#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

struct ShortFloats : Evaluation {
  ShortFloats() { dtype = GENERATE(DType::float16, DType::bfloat16); }

  /// Half the step from 1 to the next value.
  double tiny() const { return detail::limits_of(dtype).epsilon / 2; }
  double rounded(double number) const { return doubles(Tensor::scalar(number).cast(dtype))[0]; }
};

TEST_CASE_METHOD(ShortFloats, "each op computes in float32 and rounds once") {
  const Output one = value({1});
  CHECK((one + tiny()).dtype() == dtype);
  check(one + tiny() + tiny(), {1});
  check(reduce_sum(value(Doubles(4096, 1))), {4096});
  check(reduce_mean(value(Doubles(100, 49152))), {49152});
  check(exp(one), {rounded(std::exp(1))});
  check(norm(value({3072, 4096})), {5120});
  check(reduce_logsumexp(value({0, 0})), {rounded(std::log(2))});
  check(matmul(value({1, tiny(), tiny()}, {1, 3}), value({1, 1, 1}, {3, 1})), {1 + 2 * tiny()});
  check(concat({one, where(one > 0, -one, 0)}, 0), {1, -1});
}

TEST_CASE_METHOD(ShortFloats, "arithmetic does not round a C++ number first, but a comparison does") {
  const Output x = value({49152, 0});
  check(x / 1e5, {rounded(0.49152), 0});
  check(1e-8 * x, {rounded(49152e-8), 0});
  check(slope(x * 0.1, x), {rounded(0.1), rounded(0.1)});
  check(equal(value({0.1}), 0.1), {1});
}

TEST_CASE_METHOD(ShortFloats, "a loop adds up the gradient of what it captures in float32") {
  const Output w = value({1}, {});
  const auto step = [&](const Outputs& carry, const Outputs& row) { return ScanResult{carry, {w * row[0]}}; };
  check(slope(scan(step, {w}, {value(Doubles(3072, 1))}).ys[0], w), {3072});
}

TEST_CASE_METHOD(ShortFloats, "dtypes do not mix, and an op that cannot take 16 bits says so when it is built") {
  const Output x = value({1, 2});
  const std::string name(to_string(dtype));
  CHECK_ERROR(x + cast<float>(x), InvalidArgument, "the dtypes differ", name, "graphs_test.cpp");
  CHECK_ERROR(range(gather(x, 0), gather(x, 1)), InvalidArgument, "must be float32", "not " + name, "graphs_test.cpp");
  CHECK_ERROR(check_gradient([](const Outputs& in) { return in[0]; }, {tensor_of(dtype, {1}, {1})}), InvalidArgument,
              name);
}

TEST_CASE_METHOD(ShortFloats, "an op of the user's gets float32") {
  static const OpDef twice = elementwise_op("TwiceAsWide", [](auto x) { return 2 * x + (sizeof(x) == 4 ? 0 : 1); });
  check_unexported(apply_op(twice, {value({1, 2.5})})[0], {2, 5});
}

TEST_CASE_METHOD(ShortFloats, "a gradient has the dtype of its value, and its terms are added before it is rounded") {
  const Output x = value({1}, {1, 1});
  const Output y = x * 1 + transpose(x) * tiny() + x * tiny();
  CHECK(slope(y, x).dtype() == dtype);
  check(slope(y, x), {1 + 2 * tiny()});
  check(slope(slope(x * x * x, x), x), {6});
  check(jvp(square(x), {x}, {x}), {2});
}

TEST_CASE_METHOD(ShortFloats, "a lookup in a widened table has a sparse gradient") {
  const Output table = value({1, 2, 3, 4, 5, 6}, {3, 2});
  const std::vector<int> ids = {2, 0, 2};
  const Gradient gradient = gradients(gather(cast<float>(table), ids) + cast<float>(gather(table, ids)), {table})[0];
  CHECK(gradient.is_sparse());
  check(gradient.dense(), {2, 2, 0, 0, 4, 4});
}

TEST_CASE_METHOD(ShortFloats, "loops, branches and vmap carry 16-bit values") {
  const Output x = value({1, 2, 3, 4, 5, 6}, {3, 2});
  const auto step = [](const Outputs& carry, const Outputs& row) { return ScanResult{{carry[0] * row[0]}}; };
  const Output product = scan(step, {value({1, 1})}, {x}).carry[0];
  check(product, {15, 48});
  check(slope(product, x), {15, 24, 5, 12, 3, 8});
  check(
      cond(gather(product, 0) > 1, [&] { return Outputs{-product}; }, [&] { return Outputs{product}; })[0], {-15, -48});
  check(vmap([](const Outputs& row) { return Outputs{reduce_sum(row[0] * row[0])}; }, {x})[0], {5, 25, 61});
}

TEST_CASE_METHOD(ShortFloats, "variables take every kind of write") {
  const Variable v = graph.variable("v", dtype, {40, 3}, init::constant(1));
  Session session(graph, {.optimize = GENERATE(true, false)});
  session.initialize_variables();
  session.run({}, {}, {assign_add_rows(v, std::vector{0, 0}, 2)});
  session.run({}, {}, {assign_add(v, 0.5), assign_sub(v, v * 2)});
  const Output written = assign_rows(v, std::vector{1}, 7);
  CHECK(doubles(session.run({}, {gather(written, std::vector{0, 1, 2})})[0]) ==
        Doubles{-4.5, -4.5, -4.5, 7, 7, 7, -0.5, -0.5, -0.5});
  session.run({}, {}, {assign(v, v * tiny())});
  CHECK(session.read(v).dtype() == dtype);
  CHECK(doubles(session.read(v))[3] == 7 * tiny());
}

TEST_CASE_METHOD(ShortFloats, "uniform numbers stay below their bound after rounding") {
  const Doubles draws = run(random_uniform(graph, {20000}, dtype));
  CHECK(std::ranges::max(draws) == 1 - tiny());
  CHECK(std::ranges::min(draws) == 0);
  CHECK(std::ranges::max(run(init::uniform(1, 2)(graph, {20000}, dtype))) == 2 - 2 * tiny());
  CHECK(std::ranges::max(run(init::uniform(-2, -1)(graph, {20000}, dtype))) == -1 - 2 * tiny());
  CHECK(run(reduce_mean(square(init::normal(3)(graph, {20000}, dtype))))[0] == Approx(9).epsilon(0.05));
}

TEST_CASE("check_numerics names the op whose result is too large for float16") {
  Graph graph;
  const Variable x = graph.variable("x", DType::float16, {100}, init::constant(300));
  const Output overflow = square(x).named("overflow");
  Session session(graph, {.check_numerics = true});
  session.initialize_variables();
  CHECK_ERROR(session.run({}, {}, {assign(x, overflow - 1)}), NonFinite, "overflow");
  CHECK(doubles(session.read(x)) == Doubles(100, 300));
}

}  // namespace
}  // namespace symgrad::test
