// Compares sparse derivatives with dense ones.
#pragma once

#include <set>

#include "numbers.hpp"

namespace symgrad::test {

using Entries = std::vector<std::pair<std::int64_t, std::int64_t>>;

inline Entries entries_of(const SparseMatrix& matrix) {
  Entries entries;
  for (std::size_t i = 0; i < matrix.rows.size(); ++i) entries.emplace_back(matrix.rows[i], matrix.columns[i]);
  return entries;
}

/// The whole matrix, row-major.
inline Doubles filled_in(const SparseMatrix& matrix, const Tensor& values) {
  const Doubles nonzeros = doubles(values);
  REQUIRE(nonzeros.size() == matrix.rows.size());
  Doubles whole(matrix.row_count * matrix.column_count);
  for (std::size_t i = 0; i < nonzeros.size(); ++i)
    whole.at(matrix.rows[i] * matrix.column_count + matrix.columns[i]) = nonzeros[i];
  return whole;
}

/// Checks the values at some random points. Returns the entries that were nonzero at any of them.
inline Entries check_against(const SparseMatrix& matrix, const Output& dense, const Output& x, int points = 1) {
  const Entries entries = entries_of(matrix);
  CHECK(std::ranges::adjacent_find(entries, std::greater_equal()) == entries.end());
  Session session(x.graph(), {.threads = 1});
  session.initialize_variables();
  std::mt19937 random(5);
  std::set<std::pair<std::int64_t, std::int64_t>> seen;
  for (int point = 0; point < points; ++point) {
    const auto results = session.run({{x, random_tensor(random, x.dtype(), x.shape())}}, {matrix.values, dense});
    const Doubles expected = doubles(results[1]);
    const double tolerance = x.dtype() == DType::float32 ? 1e-4 : 1e-9;
    check_close(filled_in(matrix, results[0]), expected, tolerance, tolerance);
    for (std::int64_t i = 0; i < std::ssize(expected); ++i) {
      if (expected[i] != 0) seen.emplace(i / matrix.column_count, i % matrix.column_count);
    }
  }
  return {seen.begin(), seen.end()};
}

}  // namespace symgrad::test
