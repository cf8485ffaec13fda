#include "colouring.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace symgrad::detail::sparsity {
namespace {

using std::int32_t;
using std::int64_t;

// Greedy distance-2 colouring: each row gets the first colour that no row with an entry in one of its columns has. Only
// entries for which `counts(row, column)` holds are looked at. Each column has a bit mask of its colours, so the time
// is entries times colours / 64.
template <class Counts>
Colours first_fit(const Pattern& pattern, const Counts& counts) {
  Colours colours = {std::vector<int32_t>(pattern.row_count(), -1)};
  std::vector<std::vector<std::uint64_t>> taken;  // For 64 colours at a time, by column.
  std::vector<int32_t> columns;
  for (int32_t row = 0; row < pattern.row_count(); ++row) {
    columns.clear();
    std::ranges::copy_if(pattern.row(row), std::back_inserter(columns),
                         [&](int32_t each) { return counts(row, each); });
    for (int32_t block = 0; !columns.empty() && colours.of[row] < 0; ++block) {
      if (block == std::ssize(taken)) taken.emplace_back(pattern.column_count);
      std::uint64_t used = 0;
      for (auto column = columns.begin(); column != columns.end() && ~used != 0; ++column)
        used |= taken[block][*column];
      if (~used == 0) continue;
      for (const int32_t column : columns) taken[block][column] |= ~used & (used + 1);
      colours.of[row] = 64 * block + std::countr_one(used);
      colours.count = std::max(colours.count, colours.of[row] + 1);
    }
  }
  return colours;
}

/// A choice of long rows, which get backward passes of their own, so that the column colouring can ignore them.
struct Split {
  std::vector<bool> is_long;
  int64_t least_passes;
};

// A lower bound on a split's passes is the most long rows that share a column, plus the length of the longest other
// row. Returns the split without long rows, and the one with the lowest bound.
std::array<Split, 2> splits_of(const Pattern& pattern) {
  const auto length = [&](int32_t row) { return std::ssize(pattern.row(row)); };
  std::vector<int32_t> order(pattern.row_count());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), length);
  const Split none = {std::vector<bool>(order.size()), order.empty() ? 0 : length(order[0])};
  Split best = none;
  std::vector<int32_t> meeting(pattern.column_count);
  int64_t most_meeting = 0;
  std::size_t long_rows = 0;
  for (std::size_t count = 1; count < order.size() && most_meeting < best.least_passes; ++count) {
    for (const int32_t column : pattern.row(order[count - 1]))
      most_meeting = std::max<int64_t>(most_meeting, ++meeting[column]);
    if (most_meeting + length(order[count]) >= best.least_passes) continue;
    best.least_passes = most_meeting + length(order[count]);
    long_rows = count;
  }
  for (std::size_t i = 0; i < long_rows; ++i) best.is_long[order[i]] = true;
  return {none, best};
}

/// A colouring to try, with a lower bound on its passes. It is skipped if another has already reached that.
struct Candidate {
  int64_t least_passes;
  std::function<Colouring()> colour;
};

Colouring best_of(std::vector<Candidate> candidates) {
  std::ranges::stable_sort(candidates, {}, &Candidate::least_passes);
  Colouring best = candidates[0].colour();
  for (const Candidate& candidate : std::span(candidates).subspan(1)) {
    if (candidate.least_passes >= best.passes()) break;
    if (Colouring other = candidate.colour(); other.passes() < best.passes()) best = std::move(other);
  }
  return best;
}

Colouring colour_split(const Pattern& pattern, const Pattern& transposed, const std::vector<bool>& is_long) {
  return {first_fit(pattern, [&](int32_t row, int32_t) { return is_long[row]; }),
          first_fit(transposed, [&](int32_t, int32_t row) { return !is_long[row]; })};
}

Colouring swapped(Colouring colouring) { return {std::move(colouring.columns), std::move(colouring.rows)}; }

template <class Place>
Colouring with_places(Colouring colouring, const Pattern& pattern, const Place& place) {
  colouring.places.reserve(pattern.columns.size());
  for (int64_t row = 0; row < pattern.row_count(); ++row) {
    for (const int64_t column : pattern.row(row)) colouring.places.push_back(place(colouring, row, column));
  }
  return colouring;
}

}  // namespace

Colouring colour_both_ways(const Pattern& pattern) {
  const Pattern transposed = pattern.transposed();
  const std::array<Split, 2> of_rows = splits_of(pattern);
  const std::array<Split, 2> of_columns = splits_of(transposed);
  std::vector<Candidate> candidates;
  for (const int i : {0, 1}) {
    if (i == 0 || of_columns[1].least_passes < of_columns[0].least_passes) {
      candidates.push_back({of_columns[i].least_passes,
                            [&, i] { return swapped(colour_split(transposed, pattern, of_columns[i].is_long)); }});
    }
    if (i == 0 || of_rows[1].least_passes < of_rows[0].least_passes) {
      candidates.push_back(
          {of_rows[i].least_passes, [&, i] { return colour_split(pattern, transposed, of_rows[i].is_long); }});
    }
  }
  Colouring best = best_of(std::move(candidates));
  // An entry is read from its row's pass if no other row of that colour has an entry in its column.
  std::vector<bool> is_alone(pattern.columns.size());
  std::vector<int64_t> next = pattern.starts;
  std::vector<int32_t> meeting(best.rows.count + 1);
  for (int64_t column = 0; column < pattern.column_count; ++column) {
    const auto met = [&](int32_t row) -> int32_t& { return meeting[best.rows.of[row] + 1]; };
    for (const int32_t row : transposed.row(column)) ++met(row);
    for (const int32_t row : transposed.row(column)) is_alone[next[row]++] = best.rows.of[row] >= 0 && met(row) == 1;
    for (const int32_t row : transposed.row(column)) met(row) = 0;
  }
  return with_places(std::move(best), pattern, [&](const Colouring& c, int64_t row, int64_t column) {
    if (is_alone[c.places.size()]) return c.rows.of[row] * pattern.column_count + column;
    return c.rows.count * pattern.column_count + c.columns.of[column] * pattern.row_count() + row;
  });
}

Colouring colour_rows(const Pattern& pattern) {
  return with_places(
      {first_fit(pattern, [](int32_t, int32_t) { return true; }), {}}, pattern,
      [&](const Colouring& c, int64_t row, int64_t column) { return c.rows.of[row] * pattern.column_count + column; });
}

Colouring colour_symmetric(const Pattern& pattern) {
  const std::array<Split, 2> splits = splits_of(pattern);
  // The short rows have later colours than the long ones, and need differ only where they meet in a short column.
  const auto colour = [&](const std::vector<bool>& is_long) {
    Colours colours = first_fit(pattern, [&](int32_t row, int32_t) { return is_long[row]; });
    const Colours rest =
        first_fit(pattern, [&](int32_t row, int32_t column) { return !is_long[row] && !is_long[column]; });
    for (int64_t row = 0; row < pattern.row_count(); ++row) {
      if (rest.of[row] >= 0) colours.of[row] = colours.count + rest.of[row];
    }
    colours.count += rest.count;
    return with_places({std::move(colours), {}}, pattern, [&](const Colouring& c, int64_t row, int64_t column) {
      if (!is_long[row] && is_long[column]) std::swap(row, column);
      return c.rows.of[row] * pattern.column_count + column;
    });
  };
  std::vector<Candidate> candidates = {{splits[0].least_passes, [&] { return colour(splits[0].is_long); }}};
  if (splits[1].least_passes < splits[0].least_passes) {
    candidates.push_back({splits[1].least_passes, [&] { return colour(splits[1].is_long); }});
  }
  return best_of(std::move(candidates));
}

}  // namespace symgrad::detail::sparsity
