// Derivatives where eigenvalues or singular values repeat, against formulas that need no decomposition.
#include "matrices.hpp"

namespace symgrad::test {
namespace {

Output symmetrized(const Output& a) { return (a + matrix_transpose(a)) / 2; }
Output gram(const Output& a) { return matmul(a, a, {.transpose_a = true}); }

// The function, as it is and inside each kind of body.
std::vector<OfMatrix> ways_to_call(const OfMatrix& f) {
  return {
      f,
      [=](const Output& a) {
        return reduce_mean(vmap([&](const Outputs& row) { return Outputs{f(row[0])}; }, {stack({a, a})})[0]);
      },
      [=](const Output& a) {
        const auto step = [&](const Outputs& sum, const Outputs& row) { return ScanResult{{sum[0] + f(row[0]) / 2}}; };
        return scan(step, {Input(0).output_like(a)}, {stack({a, a})}).carry[0];
      },
      [=](const Output& a) {
        return cond(reduce_sum(a * a) >= 0, [&] { return Outputs{f(a)}; }, [&] { return Outputs{reduce_sum(a)}; })[0];
      }};
}

void check_derivatives(const Tensor& point, const OfMatrix& function, const OfMatrix& plain) {
  const auto derivatives = [&](const OfMatrix& f) {
    return evaluate(point, [&](const Output& a) {
      const Output direction = sin(cumsum(cumsum(ones_like(a), 0), 1) + cumsum(ones_like(a), 1));
      const Output y = f(a);
      const Output slope = slope_of(y, a);
      return Outputs{slope, jvp(y, {a}, {direction}), hessian(y, a), slope_of(slope * direction, a)};
    });
  };
  const std::vector<Doubles> expected = derivatives(plain);
  int way = 0;
  for (const OfMatrix& f : ways_to_call(function)) {
    const std::vector<Doubles> found = derivatives(f);
    for (std::size_t i = 0; i < found.size(); ++i) {
      CAPTURE(way, i);
      check_close(found[i], expected[i], 1e-12, 1e-12);
    }
    ++way;
  }
}

TEST_CASE("functions of repeated eigenvalues have their first and second derivatives") {
  // The second has the values 1, 1, 1 and 3 only up to rounding.
  const Tensor point = GENERATE(matrix_of(3, 3, [](int i, int j) { return i == j; }),
                                matrix_of(4, 4, [](int i, int j) { return i == j ? 1.5 : 0.5; }));
  const auto log_det = [](const Output& a) { return log_determinant(symmetrized(a)).log_abs; };
  check_derivatives(point, [](const Output& a) { return reduce_sum(log(eigh(a).values)); }, log_det);
  check_derivatives(
      point, [](const Output& a) { return reduce_prod(eigh(a).values); },
      [](const Output& a) { return determinant(symmetrized(a)); });
  check_derivatives(
      point, [](const Output& a) { return reduce_sum(eigh(a).values - log(eigh(a).values)); },
      [&](const Output& a) { return trace(a) - log_det(a); });
}

TEST_CASE("functions of repeated or zero singular values have their first and second derivatives") {
  const Tensor point =
      GENERATE(matrix_of(3, 3, [](int i, int j) { return i == j; }),
               matrix_of(4, 3, [](int i, int j) { return i == 0 && j == 0; }),
               matrix_of(3, 4, [](int, int) { return 0.5; }), matrix_of(2, 2, [](int, int) { return 0; }));
  check_derivatives(
      point, [](const Output& a) { return reduce_sum(log1p(square(svd(a).s))); },
      [](const Output& a) { return log_determinant(gram(a) + eye(a.graph(), dim(a, 1), a.dtype())).log_abs; });
}

// A loop's gradient would stack these exponentials, and at order 7 the squares too.
TEST_CASE("second derivatives at repeated values pass through costly functions and large steps") {
  const int order = GENERATE(2, 7);
  const Tensor point = matrix_of(order, order, [](int i, int j) { return i == j; });
  check_derivatives(
      point, [](const Output& a) { return log(reduce_sum(exp(eigh(a).values))); },
      [](const Output& a) { return log(trace(matrix_exp(symmetrized(a)))); });
  check_derivatives(
      point, [](const Output& a) { return reduce_sum(square(square(svd(a).s))); },
      [](const Output& a) { return reduce_sum(square(gram(a))); });
}

TEST_CASE("a function may take repeated values from two calls") {
  const Tensor point = matrix_of(3, 3, [](int i, int j) { return i == j; });
  check_derivatives(
      point, [](const Output& a) { return reduce_sum(eigh(a).values * exp(eigh(a).values)); },
      [](const Output& a) { return trace(matmul(symmetrized(a), matrix_exp(symmetrized(a)))); });
  check_derivatives(
      point, [](const Output& a) { return reduce_sum(svd(a).s * svd(a).s); },
      [](const Output& a) { return reduce_sum(a * a); });
}

TEST_CASE("the nuclear norm has a finite gradient at the identity and at a matrix of rank one") {
  const auto slope = [](const Output& a) { return slope_of(svd(a).s, a); };
  check_close(evaluate_one(Tensor::from<double>({1, 0, 0, 1}, {2, 2}), slope), {1, 0, 0, 1}, 0, 1e-15);
  const Doubles found = evaluate_one(Tensor::from<double>({3, 0, 0, 0, 0, 0}, {3, 2}), slope);
  CHECK(found[0] == 1);
  CHECK(largest(found) == 1);
}

TEST_CASE("a gradient of zeros may flow into the vectors of repeated values") {
  const auto found = evaluate(matrix_of(3, 2, [](int i, int j) { return i == j; }), [](const Output& a) {
    const Output off = reduce_sum(a) - 2;
    const auto [values, vectors] = eigh(gram(a));
    const auto [u, s, v] = svd(a);
    return Outputs{slope_of(reduce_sum(values) + stop_gradient(off) * reduce_sum(vectors), a),
                   slope_of(reduce_sum(s * s) + stop_gradient(off) * (reduce_sum(u) + reduce_sum(v)), a)};
  });
  for (const Doubles& slope : found) check_close(slope, {2, 0, 0, 2, 0, 0}, 1e-15);
}

TEST_CASE("a loop or a branch may return the vectors of repeated values, if only the values are used") {
  const auto both = [](const Output& a) { return Outputs{eigh(a).values, eigh(a).vectors, svd(a).s, svd(a).u}; };
  const auto from_loop = [&](const Output& a) {
    const auto step = [&](const Outputs& carry) {
      Outputs next = both(a * (carry[4] + 1));
      next.push_back(carry[4] + 1);
      return next;
    };
    return while_loop([](const Outputs& carry) { return carry[4] < 2; }, step,
                      {a[0], a, a[0], a, Input(0).output_like(a)});
  };
  const auto from_branch = [&](const Output& a) {
    return cond(trace(a) > 0, [&] { return both(2 * a); }, [&] { return Outputs{a[0], a, a[0], a}; });
  };
  for (const auto& decompose : std::vector<std::function<Outputs(const Output&)>>{from_loop, from_branch}) {
    const auto found = evaluate(Tensor::from<double>({1, 0, 0, 1}, {2, 2}), [&](const Output& a) {
      const auto loss = [&](const Outputs& x) {
        const Outputs parts = decompose(x[0]);
        return Outputs{reduce_sum(log(parts[0]) + parts[2])};
      };
      const Output y = loss({a})[0];
      return Outputs{slope_of(y, a), jvp(y, {a}, {ones_like(a)}), slope_of(vmap(loss, {stack({a, a})})[0], a)};
    });
    check_close(found[0], {3, 0, 0, 3}, 1e-15);
    check_close(found[1], {6}, 1e-15);
    check_close(found[2], {6, 0, 0, 6}, 1e-15);
  }
}

TEST_CASE("the vector of a single value has a gradient where others repeat, and theirs give NaN") {
  const auto found =
      evaluate(matrix_of(3, 3, [](int i, int j) { return i == 2 && j == 2 ? 2 : 0; }), [](const Output& a) {
        return Outputs{slope_of(slice(eigh(a).vectors, {0, 2}), a), slope_of(slice(svd(a).u, {0, 0}), a),
                       slope_of(slice(eigh(a).vectors, {0, 1}), a), slope_of(slice(svd(a).v, {0, 1}), a)};
      });
  check_close(found[0], {0, 0, 0.25, 0, 0, 0, 0.25, 0, 0}, 1e-15);
  check_close(found[1], {0, 0, 0.5, 0, 0, 0, 0, 0, 0}, 1e-15);
  CHECK(are_all_nan(found[2]));
  CHECK(are_all_nan(found[3]));
}

TEST_CASE("the vectors of the identity have NaN for a derivative, in both modes") {
  const auto found = evaluate(Tensor::from<double>({1, 0, 0, 1}, {2, 2}), [](const Output& a) {
    Outputs derivatives;
    for (const Output& vectors : {eigh(a).vectors, svd(a).u, svd(a).v}) {
      derivatives.push_back(slope_of(slice(vectors, {0, 1}), a));
      derivatives.push_back(jvp(vectors, {a}, {ones_like(a)}));
    }
    return derivatives;
  });
  for (const Doubles& derivative : found) CHECK(are_all_nan(derivative));
}

TEST_CASE("the vectors of a square matrix with one singular value of 0 have a gradient") {
  Graph graph;
  const Output a = graph.placeholder<double>("a", {any, any});
  const Output slope = slope_of(slice(svd(a).u, {1, 0}), a);
  check_close(Session(graph).run({{a, Tensor::from<double>({2, 0, 0, 0}, {2, 2})}}, {slope})[0], {0, 0, 0.5, 0});
}

}  // namespace
}  // namespace symgrad::test
