// The hook through which checkpoints and reports get the next step from the optimizers, which are a higher layer.
#pragma once

#include "../runtime/session_state.hpp"
#include "state_value.hpp"

namespace symgrad::detail {

struct ForecastOptions {
  /// The feeds of a training step. Without any, the gradient counts as zero.
  std::vector<Feed> batch = {};
  /// False skips costly updates, such as Muon's, which first compute a direction as large as their variable.
  bool computes_directions = true;
};

class StepForecaster {
 public:
  virtual ~StepForecaster() = default;
  virtual void forecast(const Session& session, std::vector<StateValue>& values,
                        const ForecastOptions& options) const = 0;
};

/// Sets `next_step` in those of `values` whose slots are among them too. They must come from a Snapshot of `session`
/// that still lives. With a batch, it throws what a training step on that would. The Session does not change.
inline void forecast_steps(const Session& session, std::vector<StateValue>& values, const ForecastOptions& options) {
  const GraphData& graph = SessionAccess::state(session).graph;
  if (graph.forecaster != nullptr) graph.forecaster->forecast(session, values, options);
}

}  // namespace symgrad::detail
