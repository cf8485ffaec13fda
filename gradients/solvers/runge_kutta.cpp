#include "runge_kutta.hpp"

#include <array>

#include "../../autodiff/graph/graph.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/control/scan.hpp"
#include "../../ops/elementwise/elementwise.hpp"

namespace symgrad::detail {
namespace {

// The last stage is at the step's end, and serves only the estimate of the error.
constexpr int all_stages = 7;
using ForEachStage = std::array<double, all_stages>;

constexpr ForEachStage stage_times = {0, 1.0 / 5, 3.0 / 10, 4.0 / 5, 8.0 / 9, 1, 1};
// For each stage after the first, the weights of the earlier stages' slopes.
constexpr std::array<ForEachStage, all_stages - 1> stage_weights = {
    {{1.0 / 5},
     {3.0 / 40, 9.0 / 40},
     {44.0 / 45, -56.0 / 15, 32.0 / 9},
     {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
     {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656},
     {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84}}};
constexpr ForEachStage error_weights = {71.0 / 57600,      0,          -71.0 / 16695, 71.0 / 1920,
                                        -17253.0 / 339200, 22.0 / 525, -1.0 / 40};

// The loop over stages carries, in order: for each coming stage, nearest first, the weighted sum of the slopes so far;
// that sum for the error estimate; and the point at which the last slope was taken.
constexpr int coming_stages = all_stages - 1;
constexpr int error_sum = coming_stages;
constexpr int last_point = coming_stages + 1;

// For each stage, the weight of its slope in the stage that comes `ahead + 1` after it.
ForEachStage weights_ahead(int ahead) {
  ForEachStage weights = {};
  for (int stage = 0; stage + ahead < coming_stages; ++stage) weights[stage] = stage_weights[stage + ahead][stage];
  return weights;
}

Outputs run_stages(int stages, const Slope& slope, const Output& t, const Output& y, const Output& h) {
  const auto column = [&](const ForEachStage& numbers, DType dtype) {
    return cast(y.graph().constant(Tensor::from(std::vector(numbers.begin(), numbers.begin() + stages), {stages})),
                dtype);
  };
  Outputs columns;
  for (int ahead = 0; ahead < coming_stages; ++ahead) columns.push_back(column(weights_ahead(ahead), y.dtype()));
  columns.push_back(column(error_weights, y.dtype()));
  columns.push_back(column(stage_times, DType::float64));
  const auto stage = [&](const Outputs& sums, const Outputs& numbers) {
    const Output point = y + cast(h, y.dtype()) * sums[0];
    const Output k = slope(cast(t + h * numbers.back(), y.dtype()), point);
    Outputs next;
    for (int i = 0; i < coming_stages; ++i) {
      next.push_back(i + 1 < coming_stages ? sums[i + 1] + numbers[i] * k : numbers[i] * k);
    }
    next.push_back(sums[error_sum] + numbers[error_sum] * k);
    next.push_back(point);
    return ScanResult{.carry = next};
  };
  return scan(stage, Outputs(last_point + 1, zeros_like(y)), columns).carry;
}

}  // namespace

Output take_step(const Slope& slope, const Output& t, const Output& y, const Output& h) {
  return y + cast(h, y.dtype()) * run_stages(all_stages - 1, slope, t, y, h)[0];
}

TrialStep try_step(const Slope& slope, const Output& t, const Output& y, const Output& h) {
  const Outputs last = run_stages(all_stages, slope, t, y, h);
  return {last[last_point], cast(h, y.dtype()) * last[error_sum]};
}

}  // namespace symgrad::detail
