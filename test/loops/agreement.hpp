#pragma once

#include "support/cores.hpp"
#include "support/emitter.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {

/// Runs `fetches` on each batch. The passes may change rounding; the emitter and the thread count may change no bit.
inline void check_all_ways(const Outputs& feeds, const Outputs& fetches,
                           const std::vector<std::vector<Argument>>& batches) {
  const auto run = [&](const SessionOptions& options) {
    Callable call = Session(fetches[0].graph(), options).prepare(feeds, fetches);
    std::vector<Tensor> results;
    for (const std::vector<Argument>& batch : batches) {
      for (const Tensor& result : call.call(batch)) results.push_back(detail::deep_copy(result));
    }
    return results;
  };
  const std::vector<Tensor> results = run({.threads = 1});
  const std::vector<Tensor> plain = run({.threads = 1, .optimize = false});
  for (std::size_t i = 0; i < results.size(); ++i) {
    INFO("batch " << i / fetches.size() << ", result " << i % fetches.size());
    REQUIRE(results[i].shape() == plain[i].shape());
    const Doubles expected = doubles(plain[i]);
    double largest = 1;
    for (const double value : expected) largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
    check_close(results[i], expected, 0, largest * (results[i].dtype() == DType::float64 ? 1e-11 : 2e-4));
  }
  const AssumedCores cores(3);
  CHECK(std::ranges::equal(run({.threads = 3}), results, detail::same_bits));
  const WithoutEmitter interpreted;
  CHECK(std::ranges::equal(run({.threads = 2}), results, detail::same_bits));
}

/// The plan of one run.
inline std::string plan_of(const std::vector<Feed>& feeds, const Outputs& fetches) {
  const Profiler profiler;
  Session(fetches[0].graph()).run(feeds, fetches);
  return profiler.plan();
}

inline std::ptrdiff_t occurrences(std::string_view text, std::string_view word) {
  std::ptrdiff_t count = 0;
  for (std::size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

}  // namespace symgrad::test
