#pragma once

#include <optional>
#include <string>
#include <vector>

#include "../../runtime/session.hpp"

namespace symgrad::debug {

/// Where an inf or NaN came from.
struct NonFiniteReport {
  /// The value in which it first appeared: that of an op, or a bad feed, variable or constant.
  Output output;
  /// The inputs of that op. If the op reads only an input's shape, that input is a default Tensor.
  std::vector<Tensor> inputs;
  /// The user's line, the op, the first bad element and a summary of the inputs.
  std::string message;
};

/// Replays a run without changing any variable, and reports the first op whose inf or NaN reaches a fetch or an update.
/// A harmless one, such as a mask of -inf, is ignored. A backward node has the line of its forward op.
/// Random ops give the values that the next run would.
std::optional<NonFiniteReport> first_non_finite(Session& session, const std::vector<Feed>& feeds, const Inputs& fetches,
                                                const std::vector<Operation>& targets = {},
                                                Location = Location::here());

}  // namespace symgrad::debug
