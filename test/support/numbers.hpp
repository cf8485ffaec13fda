// Making tensors for tests, and comparing them.
#pragma once

#include <cmath>
#include <random>
#include <symgrad/symgrad.hpp>
#include <vector>

#include "catch.hpp"

namespace symgrad::test {

using Doubles = std::vector<double>;

inline Doubles doubles(const Tensor& tensor) {
  return detail::with_element(tensor.dtype(), [&]<class T>(T) {
    const Values<T> values = tensor.values<T>();
    return Doubles(values.begin(), values.end());
  });
}

inline Tensor tensor_of(DType dtype, const Doubles& values, const Shape& shape) {
  return detail::with_element(
      dtype, [&]<class T>(T) { return Tensor::from(std::vector<T>(values.begin(), values.end()), shape); });
}

/// Evenly spread over [low, high). Integers round towards zero.
inline Tensor random_tensor(std::mt19937& random, DType dtype, const Shape& shape, double low = -1, double high = 1) {
  Doubles values(shape.elements());
  for (double& value : values) value = low + (high - low) * (static_cast<double>(random()) * 0x1p-32);
  return tensor_of(dtype, values, shape);
}

/// Each element must be within `relative` of the expected one, or within `absolute`. A NaN never is.
inline void check_close(const Doubles& actual, const Doubles& expected, double relative, double absolute = 0) {
  REQUIRE(actual.size() == expected.size());
  const double* got = actual.data();
  const double* wanted = expected.data();
  for (std::size_t i = 0, count = actual.size(); i < count; ++i) {
    const double error = std::abs(got[i] - wanted[i]);
    if (got[i] == wanted[i] || error <= absolute || error < relative * std::abs(wanted[i])) continue;
    FAIL_CHECK(fmt::format("element {} of {} is {}, not {}", i, count, got[i], wanted[i]));
    return;
  }
  SUCCEED();
}

inline void check_close(const Tensor& actual, const Doubles& expected, double relative = 1e-5, double absolute = 0) {
  check_close(doubles(actual), expected, relative, absolute);
}

/// "file:line:" of the call, as error messages have it.
inline std::string this_line(Location location = Location::here()) {
  return fmt::format("{}:{}:", location.file, location.line);
}

}  // namespace symgrad::test
