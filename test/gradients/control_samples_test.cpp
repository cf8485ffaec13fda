#include <symgrad/ops/control/block.hpp>

#include "samples.hpp"

namespace symgrad::test {
namespace {

using X = const Outputs&;

Output branched(X x, bool taken) {
  const auto then = [&] { return Outputs{tanh(matmul(x[0], x[1])), x[0]}; };
  const auto otherwise = [&] { return Outputs{x[0] * x[0], dropout(exp(x[0]), 0.25)}; };
  const Outputs results = cond(reduce_sum(square(x[0])) > (taken ? 0 : 99), then, otherwise);
  return results[0] * results[1];
}

Output looked_up(X x, bool taken) {
  const auto then = [&] { return Outputs{sparse_segment_mean(x[0], {2, 0, 2}, {0, 0, 1}, 2) * x[1]}; };
  return cond(reduce_sum(square(x[0])) > (taken ? 0 : 99), then, [&] { return Outputs{x[1]}; })[0];
}

Output iterated(X x, int steps) {
  const auto step = [&](X c) { return Outputs{c[0] + 1, tanh(matmul(c[1], x[1])) * c[2], c[2]}; };
  return while_loop([&](X c) { return c[0] < steps; }, step, {0, x[0], x[2]})[1];
}

// The steps of the inner loop, and the branch, depend on the data.
Output entangled(X x) {
  const auto outer = [&](X carry, X row) {
    const auto halve = [&](X c) {
      return cond(c[0] > 2, [&] { return Outputs{c[0] / (2 + square(x[1]))}; }, [&] { return Outputs{sin(c[0]) / 2}; });
    };
    const Output start = 3 * square(reduce_sum(row[0])) + carry[0];
    const Output small = while_loop([](X c) { return c[0] > 0.7; }, halve, {start})[0];
    return ScanResult{{small}, {small * row[0]}};
  };
  return scan(outer, {x[1]}, {x[0]}).ys[0];
}

Output recomputed(X x) {
  const auto layer = [&](X h) { return Outputs{dropout(tanh(matmul(h[0], x[1])), 0.25) + gather(x[1], 1)}; };
  return recompute(layer, recompute(layer, {x[0]}))[0];
}

Output with_own_rule(X x) {
  const auto step = [&](X c, X slice) {
    const Output y = stop_gradient(exp(c[0] * slice[0]));
    const auto rule = [&](GradientContext& g) {
      g.set(0, g.grad(0) * g.output(0) * slice[0]);
      g.set(1, g.grad(0) * g.output(0) * g.input(0));
    };
    return ScanResult{{custom_gradient(y, {c[0], slice[0]}, rule)}, {}};
  };
  return scan(step, {x[0]}, {x[1]}).carry[0];
}

Output jacobian_in_chunks(X x) {
  return jacobian(reduce_sum(tanh(tile(x[1] * x[0], {5, 1})), {.axes = {0}}), x[0], {.chunk_bytes = 1});
}

const AddSamples control_flow = {
    {"If", {{2, 3}, {3, 3}}, [](X x) { return branched(x, true); }, {-1, 1}},
    {"If", {{2, 3}, {3, 3}}, [](X x) { return branched(x, false); }, {-1, 1}},
    {"If", {{3, 2}, {2, 2}}, [](X x) { return looked_up(x, true); }},
    {"If", {{3, 2}, {2, 2}}, [](X x) { return looked_up(x, false); }},
    {"While", {{2, 3}, {3, 3}, {3}}, [](X x) { return iterated(x, 3); }},
    {"While", {{2, 3}, {3, 3}, {3}}, [](X x) { return iterated(x, 0); }},
    {"While", {{3, 2}, {}}, entangled, {-1, 1}},
    {"Recompute", {{2, 3}, {3, 3}}, recomputed, {-1, 1}},
    {"After", {{3}, {2}}, [](X x) { return detail::after(square(x[0]), {x[1]}); }},
    {"CustomGradient", {{2}, {3, 2}}, with_own_rule, {-0.5, 0.5}},
    {"Scan", {{2}, {3, 2}}, jacobian_in_chunks},
};

}  // namespace
}  // namespace symgrad::test
