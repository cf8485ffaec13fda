// Goodness-of-fit tests. A correct sampler would fail each for about one seed in ten thousand.
#pragma once

#include <functional>

#include "support/numbers.hpp"

namespace symgrad::test {

inline Doubles drawn(const Output& draws) { return doubles(Session(draws.graph()).run({}, {draws})[0]); }

/// Pearson's chi-squared test, for draws that are indices into `weights`. Those of weight 0 must never occur.
inline void check_frequencies(const Doubles& draws, const Doubles& weights) {
  Doubles counts(weights.size());
  for (const double draw : draws) ++counts.at(static_cast<std::size_t>(draw));
  double total = 0;
  for (const double weight : weights) total += weight;
  double statistic = 0;
  double freedom = -1;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const double expected = static_cast<double>(draws.size()) * weights[i] / total;
    if (expected == 0) {
      CHECK(counts[i] == 0);
      continue;
    }
    statistic += (counts[i] - expected) * (counts[i] - expected) / expected;
    ++freedom;
  }
  // Wilson and Hilferty's approximation of the quantile.
  CHECK(statistic < freedom * std::pow(1 - 2 / (9 * freedom) + 3.72 * std::sqrt(2 / (9 * freedom)), 3));
}

/// Kolmogorov and Smirnov's test.
inline void check_distribution(Doubles draws, const std::function<double(double)>& cdf) {
  std::ranges::sort(draws);
  const auto count = static_cast<double>(draws.size());
  double distance = 0;
  for (std::size_t i = 0; i < draws.size(); ++i) {
    const double gap = std::abs(cdf(draws[i]) - (static_cast<double>(i) + 0.5) / count);
    if (!(gap <= distance)) distance = gap;
  }
  CHECK(distance * std::sqrt(count) < 2.23);
}

inline double mean_of(const Doubles& values) {
  double total = 0;
  for (const double value : values) total += value;
  return total / static_cast<double>(values.size());
}

/// P(alpha, x) by its power series, for a moderate alpha.
inline double gamma_cdf(double alpha, double x) {
  double term = std::exp(alpha * std::log(x) - x - std::lgamma(alpha + 1));
  double total = 0;
  for (int k = 1; term > 1e-18 * total; ++k) {
    total += term;
    term *= x / (alpha + k);
  }
  return total;
}

}  // namespace symgrad::test
