#pragma once

#include <span>
#include <vector>

#include "../graph/node_data.hpp"
#include "argument.hpp"

namespace symgrad::detail {

/// What a plan assumes about the extents of its feeds that the graph leaves unknown.
///
/// An exact pattern says which of them are 1, and which of the others are equal. A loose one says only that some are
/// equal. The default is loose, and says nothing.
class FeedPattern {
 public:
  /// Becomes the exact pattern of these values. Only the first call allocates.
  void match(std::span<const Value> feeds, std::span<const FedValue> fed);

  bool is_exact() const { return is_exact_; }
  /// True if a plan for this pattern holds for feeds of the exact pattern `other`.
  bool covers(const FeedPattern& other) const;
  /// The loose pattern of the equalities that the two have in common.
  FeedPattern shared_with(const FeedPattern& other) const;

  /// The types of the feeds, with a symbol for each group of equal extents.
  std::vector<ValueType> types_of(std::span<const Value> feeds) const;

 private:
  bool is_exact_ = false;
  std::vector<int> first_equal_;                      // For each extent, the first one of its group.
  int first_one_ = -1;                                // The first that is 1, if the pattern is exact.
  std::vector<std::pair<std::int64_t, int>> groups_;  // While matching: each distinct extent, and its first place.
};

}  // namespace symgrad::detail
