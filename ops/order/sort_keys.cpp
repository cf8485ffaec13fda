#include "sort_keys.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

namespace symgrad::detail {
namespace {

using std::int64_t;
using std::uint64_t;

constexpr int64_t most_inserted_entries = 20;  // A bucket with more is divided again.
constexpr int most_bucket_bits = 11;           // More buckets would not fit in the L1 cache.

// An integer with the same order as `value`. It is made from the bits, since arithmetic would flush subnormal numbers.
template <class T>
int64_t key_of(T value) {
  if constexpr (std::floating_point<T>) {
    using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, int64_t>;
    constexpr auto infinite = std::bit_cast<Bits>(std::numeric_limits<T>::infinity());
    const auto bits = std::bit_cast<Bits>(value);
    const int64_t size = bits & std::numeric_limits<Bits>::max();
    const int64_t sign = bits >> (8 * sizeof(T) - 1);
    return size > infinite ? int64_t{infinite} + 1 : (size ^ sign) - sign;
  } else {
    return value;
  }
}

template <class T>
void list_keys(const std::byte* line, int64_t length, bool descends, KeyedPlace* entries) {
  const int64_t flip = descends ? -1 : 0;
  for (int64_t i = 0; i < length; ++i) entries[i] = {key_of(reinterpret_cast<const T*>(line)[i]) ^ flip, i};
}

template <class T>
void pick_elements(const std::byte* line, const KeyedPlace* entries, int64_t count, std::byte* to) {
  for (int64_t i = 0; i < count; ++i) reinterpret_cast<T*>(to)[i] = reinterpret_cast<const T*>(line)[entries[i].place];
}

/// Cuts the range of some keys into equal buckets, about as many as there are keys.
struct Buckets {
  Buckets(const KeyedPlace* entries, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      least = std::min(least, entries[i].key);
      most = std::max(most, entries[i].key);
    }
    const auto width = [](uint64_t number) { return static_cast<int>(std::bit_width(number)); };
    shift = std::max(width(above_least(most)) - std::min(width(count) + 1, most_bucket_bits), 0);
  }
  uint64_t above_least(int64_t key) const { return static_cast<uint64_t>(key) - static_cast<uint64_t>(least); }
  uint64_t of(int64_t key) const { return above_least(key) >> shift; }

  int64_t least = std::numeric_limits<int64_t>::max();
  int64_t most = std::numeric_limits<int64_t>::min();
  int shift;
};

// A counting sort. It is not inlined, so that its table is not in every stack frame of the recursion.
[[gnu::noinline]] void distribute(const KeyedPlace* from, KeyedPlace* to, int64_t count, const Buckets buckets) {
  std::array<int64_t, 1 << most_bucket_bits> starts;
  const auto end = starts.begin() + buckets.of(buckets.most) + 1;
  std::fill(starts.begin(), end, 0);
  for (int64_t i = 0; i < count; ++i) ++starts[buckets.of(from[i].key)];
  std::exclusive_scan(starts.begin(), end, starts.begin(), int64_t{0});
  for (int64_t i = 0; i < count; ++i) to[starts[buckets.of(from[i].key)]++] = from[i];
}

// An insertion sort, for entries that are all near their final positions.
void insert_in_order(const KeyedPlace* from, KeyedPlace* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    int64_t hole = i;
    for (; hole > 0 && to[hole - 1].key > from[i].key; --hole) to[hole] = to[hole - 1];
    to[hole] = from[i];
  }
}

}  // namespace

LineKeys line_keys(DType dtype) {
  return with_arithmetic(dtype, []<class T>(T) { return LineKeys{list_keys<T>, pick_elements<T>}; });
}

// A radix sort from the highest digit. Each level takes at least 6 bits off the range of keys, which bounds the depth.
void sort_by_key(KeyedPlace* entries, KeyedPlace* spare, int64_t count) {
  const Buckets buckets(entries, count);
  if (buckets.least >= buckets.most) return;
  distribute(entries, spare, count, buckets);
  for (int64_t first = 0; first + most_inserted_entries < count;) {
    const uint64_t bucket = buckets.of(spare[first].key);
    int64_t last = first + most_inserted_entries;
    if (buckets.of(spare[last].key) != bucket) {
      ++first;
      continue;
    }
    while (last < count && buckets.of(spare[last].key) == bucket) ++last;
    sort_by_key(spare + first, entries + first, last - first);
    first = last;
  }
  insert_in_order(spare, entries, count);
}

}  // namespace symgrad::detail
