// Reading, writing and checking indices in kernels.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../../autodiff/graph/task.hpp"

namespace symgrad::detail {

/// Element `i` of an int32 or int64 array.
inline std::int64_t index_at(const std::byte* array, DType dtype, std::int64_t i) {
  return dtype == DType::int32 ? reinterpret_cast<const std::int32_t*>(array)[i]
                               : reinterpret_cast<const std::int64_t*>(array)[i];
}

/// Sets element `i` of an int32 or int64 array.
inline void store_index(std::byte* array, DType dtype, std::int64_t i, std::int64_t index) {
  with_index(dtype, [&]<class T>(T) { reinterpret_cast<T*>(array)[i] = static_cast<T>(index); });
}

/// Fails the run, for an `index` outside [0, limit) that is element `place` of the input `name`.
[[noreturn]] inline void refuse_index(const Task& task, const char* name, std::int64_t place, std::int64_t index,
                                      std::int64_t limit) {
  task.fail("{}[{}] = {} is not in [0, {})", name, place, index, limit);
}

inline void require_index(const Task& task, const char* name, std::int64_t place, std::int64_t index,
                          std::int64_t limit) {
  if (index < 0 || index >= limit) refuse_index(task, name, place, index, limit);
}

}  // namespace symgrad::detail
