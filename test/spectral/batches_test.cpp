// What holds for eigh, svd, matrix_exp and least_squares alike.
#include <map>

#include "matrices.hpp"
#include "support/cores.hpp"

namespace symgrad::test {
namespace {

const std::map<std::string, OfMatrix> matrix_functions = {
    {"eigenvalues", [](const Output& a) { return eigh(a).values; }},
    {"eigenvectors", [](const Output& a) { return eigh(a).vectors; }},
    {"singular values", [](const Output& a) { return svd(a).s; }},
    {"singular vectors", [](const Output& a) { return svd(a).u + svd(a).v; }},
    {"matrix_exp", [](const Output& a) { return matrix_exp(a); }},
    {"least_squares", [](const Output& a) { return least_squares(a, ones_like(a)); }},
};

std::vector<Doubles> with_gradient(const Tensor& value, const OfMatrix& function, const SessionOptions& options = {}) {
  const auto both = [&](const Output& a) {
    const Output y = function(a);
    return Outputs{y, slope_of(sin(y), a)};
  };
  return evaluate(value, both, options);
}

TEST_CASE("a matrix with an inf or a NaN gives NaNs, for itself alone") {
  const int order = GENERATE(2, 30);
  const double bad = GENERATE(Evaluation::inf, Evaluation::not_a_number);
  const bool optimize = GENERATE(true, false);
  std::mt19937 random(1);
  const Tensor clean = random_tensor(random, DType::float64, {2, order, order});
  Doubles spoiled = doubles(clean);
  spoiled[order] = bad;
  for (const auto& [name, function] : matrix_functions) {
    CAPTURE(name, order, bad, optimize);
    const auto expected = with_gradient(clean, function, {.optimize = optimize});
    const auto found = with_gradient(Tensor::from(spoiled, clean.shape()), function, {.optimize = optimize});
    for (const int i : {0, 1}) {
      const auto half = std::ssize(found[i]) / 2;
      CHECK(are_all_nan({found[i].begin(), found[i].begin() + half}));
      CHECK(std::equal(found[i].begin() + half, found[i].end(), expected[i].begin() + half));
    }
  }
}

TEST_CASE("empty matrices and batches give empty results") {
  const Shape shape = GENERATE(Shape{0, 0}, Shape{3, 0, 0}, Shape{0, 3, 3});
  for (const auto& [name, function] : matrix_functions) {
    CAPTURE(name, to_string(shape));
    CHECK(with_gradient(tensor_of(DType::float32, {}, shape), function) == std::vector<Doubles>(2));
  }
}

TEST_CASE("results have the same bits on any number of threads") {
  const Shape shape = GENERATE(Shape{301, 301}, Shape{9, 40, 40});
  const AssumedCores cores(8);
  std::mt19937 random(1);
  const Tensor value = random_tensor(random, DType::float64, shape, -0.1, 0.1);
  for (const auto& [name, function] : matrix_functions) {
    CAPTURE(name, to_string(shape));
    const bool are_same =
        with_gradient(value, function, {.threads = 1}) == with_gradient(value, function, {.threads = 7});
    CHECK(are_same);
  }
}

TEST_CASE("wrong shapes and dtypes are refused with the user's line") {
  Graph graph;
  const Output wide = graph.placeholder<float>("wide", {2, 3});
  const Output vector = graph.placeholder<float>("vector", {3});
  CHECK_ERROR(eigh(wide), InvalidArgument, this_line(), "square");
  CHECK_ERROR(matrix_exp(wide), InvalidArgument, this_line(), "square");
  CHECK_ERROR(svd(vector), InvalidArgument, this_line(), "rank");
  CHECK_ERROR(svd(cast<int>(wide)), InvalidArgument, this_line(), "int32");
  CHECK_ERROR(least_squares(wide, vector), InvalidArgument, this_line(), "rows");
  CHECK_ERROR(least_squares(vector, vector), InvalidArgument, this_line(), "rank");
}

}  // namespace
}  // namespace symgrad::test
