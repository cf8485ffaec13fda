// The one mechanism behind every optimizer: an elementwise formula, applied in place to a variable and its slots.
#pragma once

#include <functional>
#include <optional>

#include "../../autodiff/graph/input.hpp"

namespace symgrad::detail {

/// Replaces `values`, one element of each variable, by their new values. It may use elementwise ops and outer scalars.
using UpdateFormula = std::function<void(Outputs& values, const Output& gradient)>;

/// Some rows of a gradient whose other rows are zero.
struct GradientRows {
  Output indices;  // Distinct, ascending and in range.
  bool lazy;       // Leave the other rows alone, instead of updating them with a zero gradient.
};

/// Applies `formula` to variables of one shape, and of the gradient's dtype. All after the first may stay packed if
/// there are `rows`.
///
/// With a float32 gradient, the first may instead have 16 bits. The second is then its master copy: the formula gets
/// that in its place, as `master_value` gives it, and the first becomes the rounded result.
Operation apply_update(const std::vector<Variable>& variables, const Output& gradient,
                       const std::optional<GradientRows>& rows, const UpdateFormula& formula);

/// The float32 value of a 16-bit variable: `master` where that still rounds to `rounded`. Elsewhere the variable was
/// written without its master copy, so `rounded` is taken.
Output master_value(const Output& rounded, const Output& master);

}  // namespace symgrad::detail
