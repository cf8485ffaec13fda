// The equation is in the graph twice. One loop finds the value. The other is only differentiated, and chooses its steps
// so that the derivatives are accurate too. A run has only the loops that it needs.
#include "ode.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "../../ops/array/dims.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/array/gather.hpp"
#include "../../ops/array/join.hpp"
#include "../../ops/array/scatter.hpp"
#include "../../ops/array/slice.hpp"
#include "../../ops/control/scan_builder.hpp"
#include "../../ops/elementwise/check.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "../custom_gradient.hpp"
#include "probed_system.hpp"
#include "runge_kutta.hpp"

namespace symgrad {
namespace detail {
namespace {

constexpr double time_epsilon = std::numeric_limits<double>::epsilon();

/// The outcome of a trial step. The state includes the probes, if there are any.
struct StepOutcome {
  Output state;
  Output error;  // A float64 scalar, in units of the tolerance. It is inf if the step is not finite.
};

/// One loop over all steps, whose rejected steps have a length of 0. Time is float64 whatever the state is.
class Integrator {
 public:
  Integrator(const TracedFunction& slope, Output start, const Output& times, const OdeOptions& options)
      : slope_([&slope](const Output& t, const Output& y) { return slope_shaped_like(slope({t, y}), y); }),
        start_(std::move(start)),
        times_(cast<double>(times)),
        count_(dim(times, 0)),
        span_(stop_gradient(gather(times_, count_ - 1) - gather(times_, 0))),
        relative_(std::max(options.relative_tolerance, 8 * limits_of(start_.dtype()).epsilon)),
        absolute_(options.absolute_tolerance),
        max_steps_(options.max_steps) {}

  /// Returns the state at each time. With `probed`, the steps also resolve its derivatives.
  Output run(const ProbedSystem* probed) const {
    constexpr double first_share = 1e-4;  // The first step, as a fraction of the span. A longer one may skip features.
    std::vector<Input> shape = dims_of(start_);
    shape.insert(shape.begin(), dims_of(times_)[0]);
    ScanBuilder loop(integer(std::numeric_limits<std::int64_t>::max()), false);
    const Output goes_on = loop.add_carry(count_ > 1);
    const Output row = loop.add_carry(integer(1));
    const Output tries = loop.add_carry(integer(0));
    const Output t = loop.add_carry(gather(times_, 0));
    const Output wanted = loop.add_carry(first_share * span_);
    const Output y = loop.add_carry(start_);
    const Output rows = loop.add_carry(broadcast_to(start_, shape));

    // Each step is a constant fraction of the way to the next output time. So the derivative for that time is spread
    // over all steps, and does not rest on the last one alone.
    const Output target = gather(times_, row);
    const Output now = stop_gradient(t);
    const Output left = stop_gradient(target - t);
    const Output least = 4 * time_epsilon * maximum(abs(now), time_epsilon * span_);
    const Output length = maximum(wanted, least);
    const Output lands = 1.01 * length >= left;
    const Output end = where(lands, target, t + where(lands, 1, length / left) * (target - t));
    const Output h = stop_gradient(end - t);

    const Output state = probed != nullptr ? loop.add_carry(stop_gradient(probed->first_state())) : y;
    const StepOutcome outcome =
        probed != nullptr ? try_probed(*probed, now, with_value(state, y), h, least) : try_plain(now, y, h);
    const Output is_accepted = outcome.error <= 1;
    const Output next_t = where(is_accepted, end, t);
    const Output next_state = where(is_accepted, outcome.state, state);
    // The derivative never sees a rejected step, whose stages may be NaN.
    const Output next_y = probed != nullptr ? take_step(slope_, t, y, next_t - t) : next_state;
    if (probed != nullptr) loop.set_next(state, stop_gradient(next_state));

    const Output arrives = logical_and(is_accepted, lands);
    const Output next_row = row + cast<std::int64_t>(arrives);
    const Output next_tries = tries + cast<std::int64_t>(logical_not(arrives));
    const Output can_shrink = logical_or(is_accepted, logical_and(length > least, h > least));
    loop.set_next(goes_on, with_checks(next_row < count_, can_shrink, next_tries));
    loop.set_next(row, next_row);
    loop.set_next(tries, next_tries);
    loop.set_next(t, next_t);
    loop.set_next(wanted, stop_gradient(next_length(length, h, outcome.error)));
    loop.set_next(y, next_y);
    loop.set_next(rows, scatter_update(rows, expand_dims(row, 0), next_y));
    loop.finish_while();
    return loop.last(rows);
  }

 private:
  Output integer(std::int64_t number) const { return Input(number).output_like(count_); }

  // Each element's error in units of its tolerance, or inf if the step is not finite there.
  Output relative_errors(const Output& before, const TrialStep& step, const Input& more_size = 0) const {
    const Output tolerances = absolute_ + relative_ * (maximum(abs(before), abs(step.y)) + more_size);
    return where(logical_and(is_finite(step.y), is_finite(step.error)), xdivy(abs(step.error), tolerances), INFINITY);
  }

  // Replaces the solution's row of the probed state by `y`. The two are computed apart, and would drift by rounding.
  static Output with_value(const Output& state, const Output& y) {
    return concat({expand_dims(stop_gradient(y), 0), slice(state, {Slice{1}})}, 0);
  }

  static Output largest(const Output& errors) { return cast<double>(maximum(reduce_max(errors), 0)); }

  // The error norm of the probes. Their slopes jump at each kink of the user's function, and a maximum norm would force
  // tiny steps at every kink of every element.
  static Output root_mean_square(const Output& errors) {
    return sqrt(reduce_sum(square(cast<double>(errors))) / cast<double>(maximum(element_count(errors), 1)));
  }

  StepOutcome try_plain(const Output& t, const Output& y, const Output& h) const {
    const TrialStep step = try_step(slope_, t, y, h);
    return {step.y, largest(relative_errors(y, step))};
  }

  // A floor for the magnitudes in the probes' relative tolerance: 1% of the probe's largest element, or of the first
  // probe's, since rounding errors spread from those. Each element is scaled by 1 + |y|, so that a quantity in large
  // units does not hide one in small units.
  static Output least_sizes(const Output& probes, const Output& y) {
    constexpr double share_of_largest = 1e-2;
    const Output units = 1 + abs(y);
    const Output peaks = maximum(reduce_max(abs(probes) / units, {.axes = {1}, .keep_dims = true}), 0);
    return share_of_largest * maximum(peaks, slice(peaks, {Slice{0, 1}})) * units;
  }

  // A derivative may be infinite where the value is not. That must not stop the loop, so a probe that is not finite
  // starts again from 0, and the probes' error is ignored once the step is near its minimum length.
  StepOutcome try_probed(const ProbedSystem& system, const Output& t, const Output& state, const Output& h,
                         const Output& least) const {
    constexpr double shortest_steps = 1e3;
    const auto slope = [&](const Output& time, const Output& point) { return system.slope(time, point); };
    const auto as_rows = [](const Output& x) { return reshape(x, {x.shape()[0], product_of(dims_of(x, 1))}); };
    const auto value = [&](const Output& x) { return slice(as_rows(x), {0}); };
    const auto probes = [&](const Output& x) { return slice(as_rows(x), {Slice{1}}); };
    const TrialStep step = try_step(slope, t, state, h);
    const Output of_value = largest(relative_errors(value(state), {value(step.y), value(step.error)}));
    const Output is_usable = logical_and(is_finite(step.y), is_finite(step.error));
    const Output next = where(is_usable, step.y, 0);
    const TrialStep probed = {probes(next), probes(where(is_usable, step.error, 0))};
    const Output errors = relative_errors(probes(state), probed, least_sizes(probed.y, value(state)));
    return {next, maximum(of_value, where(h > shortest_steps * least, root_mean_square(errors), 0))};
  }

  // The step-size controller: h times a safety factor of 0.9 times error^(-1/5), changing by at most a factor of 5. An
  // accurate step that was cut short to end on an output time does not shrink the `length` that was planned.
  static Output next_length(const Output& length, const Output& h, const Output& error) {
    const Output growth = clip_by_value(0.9 * pow(error, -0.2), 0.2, 5);
    return where(growth >= 1, maximum(h * growth, length), h * growth);
  }

  // The checks are on the loop's condition, since a run that needs only a derivative still computes that.
  Output with_checks(const Output& goes_on, const Output& can_shrink, const Output& tries) const {
    const Output is_finite =
        checked(goes_on, can_shrink,
                "solve_ode: the step has shrunk to nothing. The solution blows up, or the slope is "
                "inf or NaN, before the last of the times");
    return checked(
        is_finite, tries <= max_steps_,
        fmt::format("solve_ode needs more than max_steps, {}. The equation may be stiff, or its solution may "
                    "blow up. Raise max_steps or the tolerances",
                    max_steps_));
  }

  Slope slope_;
  Output start_, times_, count_, span_;
  double relative_, absolute_;
  std::int64_t max_steps_;
};

void check_ode_options(const OdeOptions& options) {
  for (const auto& [name, value] : {std::pair("relative_tolerance", options.relative_tolerance),
                                    std::pair("absolute_tolerance", options.absolute_tolerance)}) {
    if (!(value >= 0) || std::isinf(value))
      fail("solve_ode: {} must be finite and not negative, but is {}", name, value);
  }
  if (options.relative_tolerance == 0 && options.absolute_tolerance == 0) {
    fail("solve_ode: relative_tolerance and absolute_tolerance cannot both be 0");
  }
  if (options.max_steps < 1) fail("solve_ode: max_steps must be at least 1, but is {}", options.max_steps);
}

Output checked_times(const Output& times) {
  const char* const none = "solve_ode: times must hold at least the time of start";
  if (!is_float(times.dtype()) || times.shape().rank() != 1) {
    fail("solve_ode: times must be a vector of floats, not {}", to_string(times));
  }
  if (times.shape()[0] == 0) fail("{}", none);
  const Output rises = slice(times, {Slice{1}}) >= slice(times, {Slice{0, -1}});
  const Output finite =
      checked(checked(times, dim(times, 0) > 0, none), is_finite(times), "solve_ode: times must be finite");
  return checked(finite, rises, "solve_ode: times must be ascending. To go back in time, negate them and the slope");
}

}  // namespace
}  // namespace detail

template <int>
Output solve_ode(const std::function<Output(const Output& t, const Output& y)>& slope, Input start, Input times,
                 const OdeOptions& options) {
  Graph graph = Inputs{start, times}.graph();
  detail::check_ode_options(options);
  const Output y = start.output_in(graph, start.has_dtype() ? start.dtype() : times.dtype());
  if (!is_float(y.dtype())) detail::fail("solve_ode: start must be a float, not {}", to_string(y));
  const Output given_times = times.output_in(graph, times.has_dtype() ? times.dtype() : DType::float64);
  const Output t = Input(0).output_like(y);
  if (!slope) detail::fail("solve_ode: the slope is an empty function");
  const detail::TracedFunction function([&](const Outputs& in) { return slope(in[0], in[1]); }, {t, y});
  function.require_result_like(y, "solve_ode: the slope must have the dtype and shape of start");

  const Graph::NameScope scope = graph.scope("solve_ode");
  const Output first = detail::checked(y, is_finite(y), "solve_ode: start must be finite");
  const detail::Integrator integrator(function, first, detail::checked_times(given_times), options);
  const detail::ProbedSystem probed(function, t, first);
  return custom_gradient(stop_gradient(integrator.run(nullptr)), {integrator.run(&probed)},
                         [](GradientContext& c) { c.set(0, c.grad(0)); });
}
template Output solve_ode<>(const std::function<Output(const Output&, const Output&)>&, Input, Input,
                            const OdeOptions&);

}  // namespace symgrad
