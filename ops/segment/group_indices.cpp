#include "group_indices.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "../../autodiff/graph/op_def.hpp"
#include "../array/indices.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;
using std::uint64_t;

constexpr int most_digit_bits = 11;
constexpr int64_t least_for_radix_sort = 128;

// A key is an index in the high bits and its place in the low ones. Returns whichever array holds the sorted keys.
uint64_t* sort_keys(uint64_t* keys, uint64_t* spare, int64_t count, int place_bits, int index_bits) {
  if (count < least_for_radix_sort) {
    std::sort(keys, keys + count);
    return keys;
  }
  const int64_t passes = ceil_div(index_bits, most_digit_bits);
  for (int64_t pass = 0; pass < passes; ++pass) {
    const int64_t digit_bits = ceil_div(index_bits, passes);
    const int64_t shift = place_bits + pass * digit_bits;
    const uint64_t mask = (uint64_t{1} << digit_bits) - 1;
    std::uint32_t next[1 << most_digit_bits];
    std::fill_n(next, mask + 1, 0);
    for (int64_t i = 0; i < count; ++i) ++next[keys[i] >> shift & mask];
    std::exclusive_scan(next, next + mask + 1, next, std::uint32_t{0});
    for (int64_t i = 0; i < count; ++i) spare[next[keys[i] >> shift & mask]++] = keys[i];
    std::swap(keys, spare);
  }
  return keys;
}

template <class Index>
void group(const Task& task, int64_t count, int64_t limit, uint64_t* keys) {
  const Index* indices = task.input<Index>(0);
  const auto place_bits = static_cast<int>(std::bit_width<uint64_t>(count));
  for (int64_t i = 0; i < count; ++i) {
    require_index(task, "indices", i, indices[i], limit);
    keys[i] = static_cast<uint64_t>(indices[i]) << place_bits | i;
  }
  const auto index_bits = static_cast<int>(std::bit_width<uint64_t>(std::max<int64_t>(limit - 1, 0)));
  const uint64_t* sorted = sort_keys(keys, keys + count, count, place_bits, index_bits);
  auto* order = task.output<int64_t>(0);
  auto* starts = task.output<int64_t>(1);
  auto* distinct = task.output<Index>(2);
  int64_t groups = 0;
  int64_t previous = -1;
  for (int64_t i = 0; i < count; ++i) {  // Without a branch: a repeated index writes a group that the next overwrites.
    const auto index = static_cast<int64_t>(sorted[i] >> place_bits);
    order[i] = static_cast<int64_t>(sorted[i] & ((uint64_t{1} << place_bits) - 1));
    starts[groups] = i;
    distinct[groups] = static_cast<Index>(index);
    groups += static_cast<int64_t>(index != previous);
    previous = index;
  }
  starts[groups] = count;
  *task.output<int64_t>(3) = groups;
}

void infer_groups(InferContext& c) {
  const Extent limit = c.scalar(1);
  if (known_less(limit, 0)) c.fail("the table cannot have {} rows", limit.value());
  if (known_less(UINT32_MAX, c.shape(0)[0])) c.fail("there are over 2^32 indices");
  c.set(0, c.shape(0));
  c.set(1, {c.shape(0)[0] + 1});
  c.set(2, c.shape(0));
  c.set(3, {});
}

void prepare_groups(PrepareContext& c) {
  const int64_t count = c.shape(0)[0];
  const int64_t limit = c.ints(1)[0].value();
  const int64_t keys = c.workspace(2 * count * size_of(DType::int64));
  with_index(c.dtype(0), [&]<class Index>(Index) {
    c.serial(6.0 * static_cast<double>(count),
             [=](const Task& task) { group<Index>(task, count, limit, task.workspace<uint64_t>(keys)); });
  });
}

}  // namespace

IndexGroups group_indices(const Output& indices, const Output& limit) {
  static const OpDef op = {
      .name = "GroupIndices",
      .signature = "indices: T, limit: int32 -> order: int64, starts: int64, distinct: T, count: int64; T: index",
      .infer = infer_groups,
      .prepare = prepare_groups};
  const Outputs outputs = apply_op(op, {indices, limit});
  return {outputs[0], outputs[1], outputs[2], outputs[3]};
}

}  // namespace symgrad::detail
