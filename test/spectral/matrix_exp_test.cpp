#include "matrices.hpp"

namespace symgrad::test {
namespace {

struct Exponentials : Evaluation {
  Exponentials() { dtype = DType::float64; }
  Output of(const Doubles& elements) { return matrix_exp(value(elements, {2, 2})); }
};

TEST_CASE_METHOD(Exponentials, "exponentials with known elements") {
  const double e = std::exp(1);
  check(of({0, 0, 0, 0}), {1, 0, 0, 1});
  check(of({1e-200, 3e-200, 0, 0}), {1, 3e-200, 0, 1});
  check(of({0, -100, 100, 0}), {std::cos(100), -std::sin(100), std::sin(100), std::cos(100)});
  check(of({700, 0, 0, -700}), {std::exp(700), 0, 0, std::exp(-700)});
  // Far from normal, badly scaled, and stiff.
  check(of({1, 1e17, 0, 1}), {e, 1e17 * e, 0, e});
  check(of({1, 1e200, 0, -1}), {e, 1e200 * std::sinh(1), 0, 1 / e});
  check(of({0, 1e12, 1e-12, 0}), {std::cosh(1), 1e12 * std::sinh(1), 1e-12 * std::sinh(1), std::cosh(1)});
  check(of({-1e12, 1e12, 0, -1}), {0, 1 / e / (1 - 1e-12), 0, 1 / e});
  check(of({-1e300, 0, 0, 1}), {0, 0, 0, e});
  // Moler and Van Loan's example, with the eigenvalues -1 and -17.
  const double slow = std::exp(-1);
  const double fast = std::exp(-17);
  check(of({-49, 24, -64, 31}), {3 * fast - 2 * slow, 1.5 * (slow - fast), 4 * (fast - slow), 3 * slow - 2 * fast});
}

TEST_CASE_METHOD(Exponentials, "each matrix of a batch has its own scale") {
  check(matrix_exp(value({1e-9, 300, -300}, {3, 1, 1})), {std::exp(1e-9), std::exp(300), std::exp(-300)});
}

TEST_CASE_METHOD(Exponentials, "the length of a direction does not harm the derivative") {
  const double length = GENERATE(1e-290, 1.0, 1e290);
  const Output a = value({1, 0, 0, -20}, {2, 2});
  const double mixed = length * (std::exp(1) - std::exp(-20)) / 21;
  check(gradients(matrix_exp(a), {a}, {.seed = value(Doubles(4, length), {2, 2})})[0],
        {length * std::exp(1), mixed, mixed, length * std::exp(-20)});
}

TEST_CASE_METHOD(Exponentials, "the exponential has derivatives of every order") {
  const Output t = value({0.7}, {});
  Output y = slice(matrix_exp(t * value({0, -1, 1, 0}, {2, 2})), {0, 0});
  for (const double expected : {-std::sin(0.7), -std::cos(0.7), std::sin(0.7), std::cos(0.7), -std::sin(0.7)}) {
    y = slope(y, t);
    check_unexported(y, {expected});
  }
}

TEST_CASE_METHOD(Exponentials, "an exponential that overflows ends, and a gradient of zeros stays zero") {
  const Output a = value({1e308, 1e308, 1e308, 1e308}, {2, 2});
  CHECK_FALSE(std::isfinite(run(matrix_exp(a))[0]));
  CHECK(run(gradients(matrix_exp(a), {a}, {.seed = value(Doubles(4), {2, 2})})[0]) == Doubles(4));
}

TEST_CASE("the exponential of a large symmetric matrix is that of its eigenvalues") {
  const int order = GENERATE(9, 37, 200);
  const auto found =
      evaluate(matrix_of(order, order, [](int i, int j) { return std::sin(i * j); }), [](const Output& a) {
        const auto [values, vectors] = eigh(a);
        const Output whole = matmul(vectors * exp(values), vectors, {.transpose_b = true});
        return Outputs{whole, matrix_exp(a), slope_of(trace(matrix_exp(a)), a)};
      });
  for (const int i : {1, 2}) check_normwise(found[i], found[0], 1e-12);
}

}  // namespace
}  // namespace symgrad::test
