#include "probed_system.hpp"

#include <numbers>

#include "../../ops/array/fill.hpp"
#include "../../ops/array/join.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../backpropagate.hpp"
#include "../transforms.hpp"

namespace symgrad::detail {
namespace {

// A pseudo-random tangent for `x`, seeded by `number`. Each element's magnitude is from 0.5 to 1 times 1 + |x|, so that
// a parameter of 0 is perturbed too.
Output irregular_direction(const Output& x, std::size_t number) {
  const Output places = cast<double>(range(0, element_count(x))) + 1;
  const Output wave = sin(places * (places + std::numbers::sqrt2 * static_cast<double>(number)));
  const Output shares = cast(reshape(where(wave < 0, wave - 1, wave + 1) / 2, shape_of(x)), x.dtype());
  return where(is_finite(x), shares * (1 + abs(x)), 0);
}

// The slope of each probe is the directional derivative of the slope of the row before it.
Output slope_with_probes(const TracedFunction& slope, const Output& t, const Output& state) {
  const Outputs parts = unstack(state);
  Outputs moved;
  Outputs directions;
  for (const Output& parameter : slope.parameters()) {
    moved.push_back(fresh_alias(parameter));
    directions.push_back(irregular_direction(parameter, moved.size()));
  }
  Outputs own;
  for (const Output& part : parts) own.push_back(fresh_alias(part));
  Outputs slopes = {slope_shaped_like(slope.with(moved, {t, own[0]}), own[0])};
  for (std::size_t order = 1; order < parts.size(); ++order) {
    moved.push_back(own[order - 1]);
    directions.push_back(own[order]);
    slopes.push_back(jvp(slopes.back(), moved, directions));
  }
  return stack(slopes);
}

}  // namespace

ProbedSystem::ProbedSystem(const TracedFunction& slope, const Output& t, const Output& start)
    : slope_(trace(slope, t, start)) {}

TracedFunction ProbedSystem::trace(const TracedFunction& slope, const Output& t, const Output& start) {
  for (Outputs parts = {start, irregular_direction(start, 0), zeros_like(start)};; parts.pop_back()) {
    first_state_ = stack(parts);
    try {
      return {[&](const Outputs& in) { return slope_with_probes(slope, in[0], in[1]); }, {t, first_state_}};
    } catch (const NotFound&) {
      if (parts.size() == 1) throw;
    }
  }
}

Output slope_shaped_like(const Output& slope, const Output& y) {
  return shaped_like(slope, y, "the_slope_must_have_the_shape_of_y");
}

}  // namespace symgrad::detail
