// The attrs of the ops that are derivatives with respect to the shapes of a distribution.
#pragma once

#include <cmath>
#include <optional>

#include "taylor.hpp"

namespace symgrad::detail {

/// An elementwise op has only one attr, so it packs both orders as `a + 100 b`.
inline double order_attr(numeric::Orders orders) { return orders.a + 100 * orders.b; }

/// Unpacks an `order_attr`. Empty if `attr` is not one, or if the orders are too high.
inline std::optional<numeric::Orders> orders_in(double attr) {
  if (!(attr >= 0 && attr < 10'000 && attr == std::floor(attr))) return {};
  const numeric::Orders orders = {static_cast<int>(attr) % 100, static_cast<int>(attr) / 100};
  return orders.coefficients() <= numeric::most_coefficients ? std::optional(orders) : std::nullopt;
}

}  // namespace symgrad::detail
