// vmap, and the loop with which it must agree.
#pragma once

#include "numbers.hpp"

namespace symgrad::test {

using RowFunction = std::function<Outputs(const Outputs&)>;
using RowMapper = Outputs (*)(const RowFunction&, const Inputs&);

inline Outputs by_vmap(const RowFunction& function, const Inputs& xs) { return vmap(function, xs); }

/// In a graph with the same seed, its random ops draw what those of `vmap` do.
inline Outputs by_loop(const RowFunction& function, const Inputs& xs) {
  return scan([&](const Outputs&, const Outputs& row) { return ScanResult{.ys = function(row)}; }, {}, xs).ys;
}

/// Equal in shape, and in float64 but for rounding. A NaN equals a NaN.
inline void check_same(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  REQUIRE(actual.size() == expected.size());
  const auto numbers = [](const Tensor& tensor) {
    Doubles values = doubles(tensor);
    for (double& value : values) value = std::isnan(value) ? -12345 : value;
    return values;
  };
  for (std::size_t i = 0; i < actual.size(); ++i) {
    INFO("result " << i);
    REQUIRE(actual[i].shape() == expected[i].shape());
    const bool is_single = actual[i].dtype() == DType::float32;
    check_close(numbers(actual[i]), numbers(expected[i]), is_single ? 1e-5 : 1e-9, is_single ? 1e-6 : 1e-11);
  }
}

}  // namespace symgrad::test
