#include "first_non_finite.hpp"

#include "../../runtime/inspect/non_finite.hpp"

namespace symgrad::debug {

std::optional<NonFiniteReport> first_non_finite(Session& session, const std::vector<Feed>& feeds, const Inputs& fetches,
                                                const std::vector<Operation>& targets, Location location) {
  detail::set_current_location(location);
  detail::SessionState& state = detail::SessionAccess::state(session);
  Inputs fed;
  for (const Feed& feed : feeds) fed.push_back(feed.target);
  detail::Runner runner(state, make_request(state, fed, fetches, targets));
  for (int i = 0; i < fed.size(); ++i) runner.match(i, feeds[i].value);
  const std::optional<detail::NonFiniteSource> source = find_non_finite_source(runner);
  if (!source) return {};
  return NonFiniteReport{detail::Handles::wrap(state.graph, source->value), source->inputs, explain(*source)};
}

}  // namespace symgrad::debug
