#include "cast.hpp"

#include <algorithm>

#include "../cpu/dispatch.hpp"
#include "../tensor/tensor.hpp"

namespace symgrad {
namespace detail {

MapInstruction cast_instruction(DType from, DType to) { return kernels<CastKernels>().between(from, to); }

void cast_elements(DType from, const std::byte* elements, std::int64_t count, DType to, std::byte* results) {
  const MapInstruction cast = cast_instruction(from, to);
  const std::int64_t whole = count / map_lanes * map_lanes;
  const MapSlot most = {elements, -1};
  cast.loop(cast, &most, results, whole);
  // The loop runs on to a multiple of its lanes, so the last elements go through buffers.
  alignas(Word) std::byte last[map_lanes * sizeof(Word)] = {};
  alignas(Word) std::byte last_results[map_lanes * sizeof(Word)];
  std::copy_n(elements + whole * size_of(from), (count - whole) * size_of(from), last);
  const MapSlot rest = {last, -1};
  cast.loop(cast, &rest, last_results, map_lanes);
  std::copy_n(last_results, (count - whole) * size_of(to), results + whole * size_of(to));
}

}  // namespace detail

Tensor Tensor::cast(DType dtype) const {
  if (dtype == dtype_) return owned();
  Tensor result = detail::allocate_tensor(dtype, shape_);
  detail::cast_elements(dtype_, data_.get(), size_, dtype, result.data_.get());
  return result;
}

}  // namespace symgrad
