// A rank sort, with a line in each lane. An entry's rank is the number of those that precede it, so no branch depends
// on the data.
#include "short_lines.hpp"

#include <algorithm>

#include "../../autodiff/cpu/simd.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

constexpr int64_t width = simd::lanes<double>;
constexpr int64_t most_length = width > 2 ? 64 : 16;
using Words [[gnu::vector_size(width * sizeof(int64_t))]] = int64_t;

void sort_short_lines(const KeyedPlace* from, KeyedPlace* to, int64_t lines, int64_t length) {
  for (int64_t first = 0; first < lines; first += width, from += width * length, to += width * length) {
    const int64_t count = std::min(width, lines - first);
    Words keys[most_length];
    for (int64_t lane = 0; lane < width; ++lane) {
      const KeyedPlace* line = from + std::min(lane, count - 1) * length;
      for (int64_t i = 0; i < length; ++i) keys[i][lane] = line[i].key;
    }
    Words ranks[most_length];
    for (int64_t i = 0; i < length; ++i) {
      // A comparison that holds gives -1.
      Words rank = Words{} + i;
      for (int64_t j = 0; j < i; ++j) rank += keys[j] > keys[i];
      for (int64_t j = i + 1; j < length; ++j) rank -= keys[i] > keys[j];
      ranks[i] = rank;
    }
    for (int64_t lane = 0; lane < count; ++lane) {
      for (int64_t i = 0; i < length; ++i) to[lane * length + ranks[i][lane]] = from[lane * length + i];
    }
  }
}

}  // namespace

template <>
const ShortLineKernels& kernel_table<ShortLineKernels, simd::isa>() {
  static constexpr ShortLineKernels table = {most_length, sort_short_lines};
  return table;
}

}  // namespace symgrad::detail
