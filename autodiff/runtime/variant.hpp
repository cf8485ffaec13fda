#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "../compiler/plan.hpp"
#include "../compiler/prune.hpp"
#include "feed_pattern.hpp"
#include "session_state.hpp"
#include "variable_uses.hpp"

namespace symgrad::detail {

/// A request, compiled for the feeds of one pattern. It never changes.
struct Variant {
  FeedPattern pattern;
  std::shared_ptr<const Plan> plan = nullptr;
  std::vector<VariableUse> variables = {};
  /// Set if the plan draws random values, and so needs a number from the Session's RunCounter. It is not in
  /// `variables`.
  std::optional<VariableUse> run_counter = {};
  bool writes = false;
  /// For each result, whether the run can no longer fail once that is being written.
  std::vector<bool> is_certain = {};
  /// Roughly, how much memory the plan takes.
  std::int64_t bytes = 0;
};

Variant compile_variant(SessionState& session, const Request& request, const FeedPattern& pattern);

}  // namespace symgrad::detail
