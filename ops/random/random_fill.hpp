#pragma once

#include <cstdint>

#include "../../autodiff/tensor/dtype.hpp"

namespace symgrad::detail {

enum class Distribution { uniform, normal, truncated_normal };

/// Writes elements `first` up to `last` of the array `out`. Each is a function of the key and its own index alone.
using RandomLoop = void (*)(void* out, std::uint64_t key, std::int64_t first, std::int64_t last);

struct RandomKernels {
  RandomLoop (*loop)(Distribution distribution, DType dtype);
};

}  // namespace symgrad::detail
