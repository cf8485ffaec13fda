#include <map>

#include "matrices.hpp"

namespace symgrad::test {
namespace {

// Matrices on which iterations stall, or a division into halves meets equal, tiny or zero values.
std::map<std::string, OfPlace> hard_matrices(std::mt19937& random) {
  const auto noise = [&random] { return static_cast<double>(random()) * 0x1p-31 - 1; };
  const auto power = [&random](unsigned range) { return std::pow(10, -static_cast<double>(random() % range)); };
  return {{"random", [=](int, int) { return noise(); }},
          {"zeros", [](int, int) { return 0; }},
          {"ones", [](int, int) { return 1; }},
          {"sparse", [&random](int, int) { return random() % 12 == 0; }},
          {"identity plus ones", [](int i, int j) { return i == j ? 2 : 1; }},
          {"nearly the identity", [=](int i, int j) { return (i == j ? 1 : 0) + 1e-15 * noise(); }},
          {"rank two", [](int i, int j) { return i % 3 * (j % 3) + i % 2 * (j % 2); }},
          {"Hilbert", [](int i, int j) { return 1.0 / (i + j + 1); }},
          {"graded down", [=](int i, int) { return noise() * std::pow(10, -3 * i); }},
          {"graded up", [=](int i, int j) { return noise() * std::pow(2, i + j); }},
          {"any exponents", [=](int, int) { return noise() * power(300); }},
          {"a band of any exponents", [=](int i, int j) { return std::abs(i - j) < 2 ? noise() * power(40) : 0; }},
          {"a shift", [](int i, int j) { return i == j + 1; }},
          {"glued Wilkinson", [](int i, int j) {
             if (std::abs(i - j) == 1) return std::max(i, j) % 21 == 0 ? 1e-9 : 1.0;
             return i == j ? std::abs(i % 21 - 10.0) : 0;
           }}};
}

Output from_identity(const Output& vectors) {
  return reduce_max(
      abs(matmul(vectors, vectors, {.transpose_a = true}) - eye(vectors.graph(), dim(vectors, -1), vectors.dtype())));
}

Output from_product(const Output& a, const Output& left, const Output& values, const Output& right) {
  return divide_no_nan(reduce_max(abs(matmul(left * values, right, {.transpose_b = true}) - a)),
                       reduce_max(abs(values)));
}

Output mirrored(const Output& a) {
  return band_part(a, -1, 0) + matrix_transpose(band_part(a, -1, 0) - band_part(a, 0, 0));
}

void check_signs(const Tensor& vectors) {
  const Doubles all = doubles(vectors);
  const std::size_t count = vectors.shape()[1];
  bool are_positive = true;
  for (std::size_t j = 0; j < count; ++j) {
    Doubles column;
    for (std::size_t i = j; i < all.size(); i += count) column.push_back(all[i]);
    const double least = 0.9 * largest(column);
    are_positive = are_positive && *std::ranges::find_if(column, [&](double x) { return std::abs(x) >= least; }) > 0;
  }
  CHECK(are_positive);
}

TEST_CASE("eigh and svd decompose hard matrices to the last digits") {
  Graph graph;
  const Output a = graph.placeholder<double>("a", {any, any});
  const auto [values, vectors] = eigh(a);
  const auto [u, s, v] = svd(a);
  const Outputs of_eigh = {values, vectors, from_identity(vectors),
                           from_product(mirrored(a), vectors, values, vectors)};
  const Outputs of_svd = {s, v, maximum(from_identity(u), from_identity(v)), from_product(a, u, s, v)};
  Session session(graph);
  std::mt19937 random(1);
  for (const auto& [name, element] : hard_matrices(random)) {
    const auto check = [&, name = name](const Outputs& results, const Tensor& matrix, auto order) {
      INFO(name << " " << to_string(matrix.shape()));
      // The rounding of a sum of equal terms grows with their number.
      const double tolerance = 0x1p-52 * static_cast<double>(8 + 2 * std::max(matrix.shape()[0], matrix.shape()[1]));
      const std::vector<Tensor> found = session.run({{a, matrix}}, results);
      CHECK(std::ranges::is_sorted(doubles(found[0]), order));
      check_signs(found[1]);
      CHECK(doubles(found[2])[0] < tolerance);
      CHECK(doubles(found[3])[0] < tolerance);
      check_normwise(doubles(session.run({{a, matrix}}, {results[0]})[0]), doubles(found[0]), tolerance);
    };
    for (const int n : {1, 2, 3, 8, 17, 24, 25, 42, 65, 101, 290}) {
      check(of_eigh, matrix_of(n, n, element), std::less());
      check(of_svd, matrix_of(n, n, element), std::greater());
      check(of_svd, matrix_of(n + 7, n / 2 + 1, element), std::greater());
      check(of_svd, matrix_of(n / 3 + 1, n + 2, element), std::greater());
    }
  }
}

TEST_CASE("large float32 matrices are decomposed to the digits of their dtype") {
  std::mt19937 random(1);
  const auto errors = evaluate(random_tensor(random, DType::float32, {301, 270}), [](const Output& a) {
    const Output square = slice(a, {Slice{.stop = 270}});
    const auto [values, vectors] = eigh(square);
    const auto [u, s, v] = svd(a);
    return Outputs{from_identity(vectors), from_product(mirrored(square), vectors, values, vectors), from_identity(u),
                   from_identity(v), from_product(a, u, s, v)};
  });
  for (const Doubles& error : errors) CHECK(error[0] < 4e-6);
}

TEST_CASE("decompositions work at the ends of the range") {
  const auto [dtype, scale] = GENERATE(std::pair(DType::float64, 1e300), std::pair(DType::float64, 1e-300),
                                       std::pair(DType::float32, 1e37), std::pair(DType::float32, 1e-36));
  const double half = std::sqrt(0.5);
  const auto found = evaluate(tensor_of(dtype, {2 * scale, scale, scale, 2 * scale}, {2, 2}), [](const Output& a) {
    return Outputs{eigh(a).values, eigh(a).vectors, svd(a).s, svd(a).u};
  });
  const double tolerance = dtype == DType::float64 ? 1e-15 : 1e-6;
  check_close(found[0], {scale, 3 * scale}, tolerance);
  check_close(found[1], {half, half, -half, half}, tolerance);
  check_close(found[2], {3 * scale, scale}, tolerance);
  check_close(found[3], {half, half, half, -half}, tolerance);
}

TEST_CASE("eigh reads only the lower triangle, and its gradient is symmetric") {
  const auto found = evaluate(Tensor::from<double>({2, NAN, 1, 2}, {2, 2}), [](const Output& a) {
    return Outputs{eigh(a).values, slope_of(slice(eigh(a).values, {1}), a)};
  });
  check_close(found[0], {1, 3}, 1e-15);
  check_close(found[1], {0.5, 0.5, 0.5, 0.5}, 1e-15);
}

TEST_CASE("vectors that nothing reads are not computed") {
  Graph graph;
  const Output a = graph.placeholder<double>("a", {30, 30});
  const std::vector<Feed> feeds = {{a, matrix_of(30, 30, [](int i, int j) { return std::sin(i * j); })}};
  const auto flops_of = [&](const Outputs& fetches) {
    Profiler profiler;
    Session(graph).run(feeds, fetches);
    double flops = 0;
    for (const auto& row : profiler.profile().ops) flops += row.flops;
    return flops;
  };
  CHECK(2 * flops_of({eigh(a).values}) < flops_of({eigh(a).vectors}));
  CHECK(2 * flops_of({svd(a).s}) < flops_of({svd(a).u}));
  const auto [values, vectors] = eigh(a);
  CHECK(flops_of({values, vectors}) == flops_of({vectors}));
}

}  // namespace
}  // namespace symgrad::test
