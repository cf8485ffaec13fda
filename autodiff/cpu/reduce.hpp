#pragma once

#include <cstdint>

#include "../tensor/dtype.hpp"

namespace symgrad::detail {

/// For bools, `minimum` is "all" and `maximum` is "any".
enum class Reducer { sum, product, maximum, minimum };

/// Floats are reduced pairwise, so the error of a sum grows with the logarithm of its length. An empty reduction gives
/// the identity. Strides count elements.
struct ReduceLoops {
  /// out[i] reduces the `length` contiguous elements from in[i * stride], for each i below `count`.
  void (*rows)(void* out, const void* in, std::int64_t count, std::int64_t length, std::int64_t stride);
  /// out[i] reduces in[i], in[i + stride] and so on, `length` of them, for each i below `count`.
  void (*columns)(void* out, const void* in, std::int64_t count, std::int64_t length, std::int64_t stride);
};

struct ReduceKernels {
  ReduceLoops (*loops)(Reducer reducer, DType dtype);
  /// total[i] += term[i], for a float dtype.
  void (*accumulate)(DType dtype, void* total, const void* term, std::int64_t count);
};

}  // namespace symgrad::detail
