#include "group_indices.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "../../autodiff/graph/engine.hpp"
#include "../../autodiff/graph/op_def.hpp"
#include "../array/indices.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;
using std::uint64_t;

constexpr int most_digit_bits = 11;
constexpr int64_t least_for_radix_sort = 128;

/// A key is an index in the high bits and its position in the input in the low ones. A radix sort orders the keys by
/// their indices.
struct KeyFormat {
  KeyFormat(int64_t count, int64_t limit)
      : count(count), limit(limit), place_bits(static_cast<int>(std::bit_width<uint64_t>(count))) {
    const auto index_bits = static_cast<int>(std::bit_width<uint64_t>(std::max<int64_t>(limit - 1, 1)));
    passes = count < least_for_radix_sort ? 0 : static_cast<int>(ceil_div(index_bits, most_digit_bits));
    digit_bits = passes > 0 ? static_cast<int>(ceil_div(index_bits, passes)) : 0;
  }

  int64_t digits() const { return int64_t{1} << digit_bits; }
  int64_t digit(uint64_t key, int pass) const {
    return static_cast<int64_t>(key >> (place_bits + pass * digit_bits)) & (digits() - 1);
  }

  int64_t count, limit;
  int place_bits, passes, digit_bits;
};

// Checks the indices, makes their keys, and builds the histogram of each pass of the radix sort.
template <class Index>
void make_keys(const Task& task, const KeyFormat f, uint64_t* keys, std::uint32_t* counts) {
  const Index* indices = task.input<Index>(0);
  std::fill_n(counts, f.passes * f.digits(), 0);
  for (int64_t i = 0; i < f.count; ++i) {
    require_index(task, "indices", i, indices[i], f.limit);
    const uint64_t key = keys[i] = static_cast<uint64_t>(indices[i]) << f.place_bits | i;
    for (int pass = 0; pass < f.passes; ++pass) ++counts[pass * f.digits() + f.digit(key, pass)];
  }
}

// Returns whichever array holds the sorted keys.
uint64_t* sort_keys(const KeyFormat f, uint64_t* keys, uint64_t* spare, std::uint32_t* counts) {
  if (f.passes == 0) std::sort(keys, keys + f.count);
  for (int pass = 0; pass < f.passes; ++pass) {
    std::uint32_t* next = counts + pass * f.digits();
    std::exclusive_scan(next, next + f.digits(), next, std::uint32_t{0});
    for (int64_t i = 0; i < f.count; ++i) spare[next[f.digit(keys[i], pass)]++] = keys[i];
    std::swap(keys, spare);
  }
  return keys;
}

template <class Index>
void list_groups(const Task& task, const uint64_t* sorted, int64_t count, int place_bits) {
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
  const KeyFormat f(c.shape(0)[0], c.ints(1)[0].value());
  const int64_t keys = c.workspace(2 * f.count * size_of(DType::int64));
  const int64_t counts = c.workspace(f.passes * f.digits() * int64_t{sizeof(std::uint32_t)});
  with_index(c.dtype(0), [&]<class Index>(Index) {
    c.serial(1.5 * static_cast<double>(f.count), [=](const Task& task) {
      make_keys<Index>(task, f, task.workspace<uint64_t>(keys), task.workspace<std::uint32_t>(counts));
    });
    c.serial(4.5 * static_cast<double>(f.count), [=](const Task& task) {
      auto* made = task.workspace<uint64_t>(keys);
      const uint64_t* sorted = sort_keys(f, made, made + f.count, task.workspace<std::uint32_t>(counts));
      list_groups<Index>(task, sorted, f.count, f.place_bits);
    });
  });
}

}  // namespace

IndexGroups group_indices(const Output& indices, const Output& limit) {
  static const OpDef op = {
      .name = "GroupIndices",
      .signature = "indices: T, limit: int32 -> order: int64, starts: int64, distinct: T, count: int64; T: index",
      .infer = infer_groups,
      .prepare = prepare_groups,
      .engine = Engine{.runs_early = true}};
  const Outputs outputs = apply_op(op, {indices, limit});
  return {outputs[0], outputs[1], outputs[2], outputs[3]};
}

}  // namespace symgrad::detail
