#pragma once

#include <cstdint>

#include "../../autodiff/tensor/dtype.hpp"

namespace symgrad::detail {

struct StandardizeLoops {
  /// Also writes each row's scale, 1 / sqrt(variance + epsilon).
  void (*forward)(void* y, void* scales, const void* x, std::int64_t rows, std::int64_t length, double epsilon);
  void (*backward)(void* dx, const void* y, const void* scales, const void* dy, std::int64_t rows, std::int64_t length);
};

struct StandardizeKernels {
  StandardizeLoops float32, float64;

  const StandardizeLoops& for_dtype(DType dtype) const { return by_float(dtype, float32, float64); }
};

}  // namespace symgrad::detail
