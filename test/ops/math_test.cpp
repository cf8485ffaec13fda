// Values and edge cases of the mathematical ops, which finite differences cannot check.
#include <limits>

#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

struct Maths {
  Graph graph;

  // Variables, unlike constants, are not folded.
  Output value(const Doubles& values, const Shape& shape, DType dtype = DType::float32) {
    return graph.variable(fmt::format("v{}", graph.variables().size()), tensor_of(dtype, values, shape));
  }
  Output vector(const Doubles& values, DType dtype = DType::float32) { return value(values, {values.size()}, dtype); }
  Tensor run(const Output& result, bool optimize = true) const {
    Session session(graph, {.optimize = optimize});
    session.initialize_variables();
    return session.run({}, {result})[0];
  }
  void check(const Output& result, const Doubles& expected, double absolute = 0) const {
    for (const bool optimize : {true, false}) check_close(run(result, optimize), expected, 1e-5, absolute);
  }
  static Output slope(const Output& y, const Output& x) { return gradients(y, {x})[0]; }
};

TEST_CASE_METHOD(Maths, "a power has a gradient at base 0") {
  const Output x = vector({0, 0, 0});
  check(slope(pow(x, vector({0, 1, 2})), x), {0, 1, 0});
  check(slope(slope(pow(x, vector({0, 1, 2})), x), x), {0, 0, 2});
}

TEST_CASE_METHOD(Maths, "a product with zeros has a gradient") {
  const Output one_zero = vector({5, 0, 3});
  const Output two_zeros = vector({5, 0, 0});
  check(slope(reduce_prod(one_zero), one_zero), {0, 15, 0});
  check(slope(reduce_prod(two_zeros), two_zeros), {0, 0, 0});
  check(hessian(reduce_prod(two_zeros), two_zeros), {0, 0, 0, 0, 0, 5, 0, 5, 0});
  check(slope(cumprod(one_zero), one_zero), {1, 20, 0});
}

TEST_CASE_METHOD(Maths, "the norm of the zero vector has a gradient of zero, and no norm overflows") {
  const Output x = vector({0, 0});
  check(slope(norm(x), x), {0, 0});
  check(slope(square(norm(x)), x), {0, 0});
  for (const double scale : {1e30, 1e-30}) {
    const Output far = vector({3 * scale, 4 * scale});
    check(norm(far), {5 * scale});
    check(slope(norm(far), far), {0.6, 0.8});
  }
}

TEST_CASE_METHOD(Maths, "sigmoid cross-entropy is smooth at a logit of 0, and finite far from it") {
  const Output x = vector({0, 200, -200});
  const Output loss = sigmoid_cross_entropy(x, 0);
  check(loss, {std::log(2.0), 200, 0}, 1e-30);
  check(slope(loss, x), {0.5, 1, 0}, 1e-30);
  check(slope(slope(loss, x), x), {0.25, 0, 0}, 1e-30);
}

TEST_CASE_METHOD(Maths, "a probability of zero does not spoil the gradient of logsumexp") {
  const Output x = vector({-infinity, -infinity, 2});
  const Outputs parts = unstack(x);
  const Output total = reduce_logsumexp(stack({reduce_logsumexp(stack({parts[0], parts[1]})), parts[2]}));
  check(total, {2});
  check(slope(total, x), {0, 0, 1});
}

TEST_CASE_METHOD(Maths, "ties share the gradient of a reduction, and give that of maximum to the first") {
  const Output x = vector({7, 7, 1});
  check(slope(reduce_max(x), x), {0.5, 0.5, 0});
  check(slope(segment_max(x, {0, 0, 0}), x), {0.5, 0.5, 0});
  check(slope(maximum(x, 7), x), {1, 1, 0});
  check(slope(maximum(7, x), x), {0, 0, 0});
}

struct Reference {
  const char* name;
  Output (*op)(Input);
  double (*function)(double);
};

const Reference references[] = {
    {"exp", exp, std::exp},       {"expm1", expm1, std::expm1},    {"log", log, std::log},
    {"log1p", log1p, std::log1p}, {"sqrt", sqrt, std::sqrt},       {"sin", sin, std::sin},
    {"cos", cos, std::cos},       {"tan", tan, std::tan},          {"asin", asin, std::asin},
    {"acos", acos, std::acos},    {"atan", atan, std::atan},       {"sinh", sinh, std::sinh},
    {"cosh", cosh, std::cosh},    {"tanh", tanh, std::tanh},       {"asinh", asinh, std::asinh},
    {"acosh", acosh, std::acosh}, {"atanh", atanh, std::atanh},    {"erf", erf, std::erf},
    {"erfc", erfc, std::erfc},    {"lgamma", lgamma, std::lgamma}, {"floor", floor, std::floor},
    {"ceil", ceil, std::ceil},    {"round", round, std::nearbyint}};

TEST_CASE_METHOD(Maths, "functions agree with the C library over the whole range of each float") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  const bool is_narrow = dtype == DType::float32;
  Doubles points = {0, 1, 0.5, 2.5, infinity, std::nan("")};
  for (double size = is_narrow ? 1e-30 : 1e-300; size < (is_narrow ? 1e38 : 1e300);
       size *= size > 1e-3 && size < 1e3 ? 1.03 : 7.7) {
    points.push_back(size);
  }
  for (const double point : Doubles(points)) points.push_back(-point);
  const Output x = vector(points, dtype);
  points = doubles(run(x));
  for (const Reference& reference : references) {
    Doubles wanted = points;
    for (double& each : wanted)
      each = is_narrow ? static_cast<float>(reference.function(each)) : reference.function(each);
    Doubles got = doubles(run(reference.op(x)));
    for (std::size_t i = 0; i < got.size(); ++i) {
      if (std::isnan(got[i]) && std::isnan(wanted[i])) got[i] = wanted[i] = 0;
    }
    INFO(reference.name << " of " << to_string(dtype));
    // Subnormal results are flushed.
    check_close(got, wanted, is_narrow ? 1e-6 : 2e-15, is_narrow ? 0x1p-126 : 0x1p-1022);
  }
}

TEST_CASE_METHOD(Maths, "factorisations and solves are right at a size that is done in blocks") {
  std::mt19937 random(1);
  const Output a = graph.variable("a", random_tensor(random, DType::float64, {2, 70, 70}));
  const Output b = graph.variable("b", random_tensor(random, DType::float64, {2, 70, 3}));
  const Output identity = eye(graph, 70, DType::float64);
  const Output definite = matmul(a, a, {.transpose_b = true}) + identity;
  const Output factor = cholesky(definite);
  const auto check_same = [&](const Output& x, const Output& y) { check(reduce_max(abs(x - y)), {0}, 1e-9); };
  check_same(matmul(factor, factor, {.transpose_b = true}), definite);
  check_same(matmul(a, solve(a, b)), b);
  check_same(solve(value({2, 1, 1, 3}, {2, 2}), {4, 7}), value({1, 2}, {2}));
  check_same(triangular_solve(value({2, 9, 1, 3}, {2, 2}), value({2, 7}, {2})), value({1, 2}, {2}));
  check_same(matmul(inverse(matrix_transpose(a)), a, {.transpose_b = true}), identity);
  check_same(matmul(factor, triangular_solve(factor, b, {.adjoint = true}), {.transpose_a = true}), b);
  check_same(log_determinant(definite).log_abs, 2 * trace(log(factor)));
}

TEST_CASE_METHOD(Maths, "singular, indefinite and empty matrices") {
  const Output singular = value({1, 2, 2, 4}, {2, 2});
  CHECK_ERROR(run(inverse(singular)), InvalidArgument, this_line(), "not invertible");
  check(determinant(singular), {0});
  check(log_determinant(singular).log_abs, {-infinity});
  check(determinant(value({0, 2, 3, 1}, {2, 2})), {-6});
  CHECK(std::isnan(doubles(run(cholesky(-singular)))[0]));
  check(determinant(value({}, {2, 0, 0})), {1, 1});
  CHECK(run(solve(value({}, {0, 0}), value({}, {0, 3}))).shape() == Shape{0, 3});
  CHECK_ERROR(cholesky(value({1, 2}, {1, 2})), InvalidArgument, this_line(), "square");
}

TEST_CASE_METHOD(Maths, "einsum and the diagonals") {
  const Output m = value({1, 2, 3, 4, 5, 6}, {2, 3});
  const Output v = vector({1, 0, -1});
  check(einsum("ij, j", {m, v}), {-2, -2});
  check(einsum("ba", {m}), {1, 4, 2, 5, 3, 6});
  check(einsum("ij,kj,k->i", {m, m, {1.0F, 1.0F}}), {46, 109});
  check(einsum("i->ii", {v}), {1, 0, 0, 0, 0, 0, 0, 0, -1});
  check(einsum("...j,...j->...",
               {value({1, 2, 3, 4}, {2, 1, 2}, DType::int64), value({1, 0, 0, 1}, {2, 2}, DType::int64)}),
        {1, 2, 3, 4});
  check(diagonal(m, 1), {2, 6});
  check(diagonal(m, -1), {4});
  check(trace(diagonal_matrix(m)), {6, 15});
  CHECK_ERROR(diagonal(m, 3), InvalidArgument, this_line(), "no diagonal 3");
  CHECK_ERROR(einsum("ij,i", {m, v}), InvalidArgument, this_line(), "axis i differ (2 and 3)");
  CHECK_ERROR(einsum("ij->k", {m}), InvalidArgument, this_line(), "no operand has the axis k");
  CHECK_ERROR(einsum("i", {m}), InvalidArgument, this_line(), "rank 2");
  CHECK_ERROR(einsum("i,j", {v}), InvalidArgument, this_line(), "2 terms");
  CHECK_ERROR(einsum("i.j", {m}), InvalidArgument, this_line(), "must be letters");
}

TEST_CASE_METHOD(Maths, "sorted segments of integers") {
  const Output data = vector({200, 201, 7}, DType::uint8);
  check(segment_mean(data, {0, 0, 2}), {200, 0, 7});
  check(segment_min(vector({-4, 3, -1}, DType::int64), {1, 1, 2}), {0, -4, -1});
  CHECK_ERROR(run(segment_sum(data, {1, 0, 2})), InvalidArgument, this_line(), "sorted");
}

TEST_CASE_METHOD(Maths, "a norm of a high order neither overflows nor vanishes") {
  for (const double scale : {1e37, 1e-30}) {
    const Output x = vector({scale, -scale});
    check(norm(x, {.order = 20}), {scale * std::pow(2, 0.05)});
    check(slope(norm(x, {.order = 20}), x), {std::pow(2, -0.95), -std::pow(2, -0.95)});
  }
}

TEST_CASE_METHOD(Maths, "dropping a neutral operand drops none of its checks") {
  const Output x = graph.placeholder<float>("x", {any});
  const Output other = graph.placeholder<float>("other", {any});
  const Output one = graph.constant(Tensor::scalar(1.0F));
  const Output ones = ones_like(other);
  for (const Output& neutral : {reshape(one, shape_of(x)), reshape(ones, shape_of(x)), broadcast_to(ones, shape_of(x)),
                                block(ones, {0}, shape_of(x)), squeeze(ones, {0})}) {
    INFO(neutral.name());
    const Output product = x * neutral;
    Session session(graph);
    CHECK(session.run({{x, {5.F}}, {other, {5.F}}}, {product})[0].item<float>() == 5);
    CHECK_THROWS_AS(session.run({{x, {1.F, 2.F, 3.F}}, {other, {1.F, 2.F}}}, {product}), InvalidArgument);
  }
}

TEST_CASE_METHOD(Maths, "a table with too many rows for a sparse gradient is refused when that is built") {
  const Variable table = graph.variable<float>("table", {std::int64_t{1} << 32, 1}, init::zeros());
  CHECK_ERROR(gradients(sparse_segment_sum(table, {1}, {0}), {table}), ResourceExhausted, "4294967296 rows", "2^31");
  CHECK_ERROR(gradients(gather(table, {1}), {table})[0].merged(), ResourceExhausted, "math_test.cpp", "2^31");
}

TEST_CASE_METHOD(Maths, "an initializer's range must be finite") {
  CHECK_ERROR(graph.variable<float>("v", {2}, init::uniform(0, infinity)), InvalidArgument, "finite");
}

TEST_CASE_METHOD(Maths, "a uniform initializer does not round up to the end of its range") {
  const auto [dtype, low] = GENERATE(table<DType, double>({{DType::float32, 0x1p22}, {DType::float64, 0x1p51}}));
  const Variable coarse = graph.variable("coarse", dtype, {100}, init::uniform(low, low + 1));
  const Variable single = graph.variable("single", dtype, {2}, init::uniform(3, 3));
  Session session(graph);
  session.initialize_variables();
  CHECK(std::ranges::max(doubles(session.read(coarse))) == low + 0.5);
  CHECK(doubles(session.read(single)) == Doubles{3, 3});
}

}  // namespace
}  // namespace symgrad::test
