#pragma once

#include "../../graph/body.hpp"

namespace symgrad::detail {

/// Which nodes of a body work on a range of rows, when its results are computed a range at a time.
struct BodyRows {
  enum class Use : std::uint8_t { unused, whole, split };

  std::vector<Use> nodes;       // By id. For an argument, how its readers take it.
  int first_summed;             // The results from here on are sums over the ranges.
  std::int64_t inner_rows = 0;  // As in `RowRule`.

  bool is_split(Value value) const { return nodes[value.node->id] == Use::split; }
};

/// Asks the row rules of the nodes. Empty if one has none, or if a value is needed both whole and in ranges.
std::optional<BodyRows> split_rows(const Body& body);

}  // namespace symgrad::detail
