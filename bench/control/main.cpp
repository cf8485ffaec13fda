// Times one iteration of a loop, how its gradient scales with the steps, and the time and memory of `recompute`.
#include <algorithm>
#include <chrono>
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

struct Cost {
  double seconds;
  double bytes;
};

// The least time of several calls, and the memory that the plan holds.
Cost measure(const std::function<void()>& call, int repeats) {
  Cost cost = {HUGE_VAL, 0};
  for (int i = 0; i < repeats; ++i) {
    const auto start = std::chrono::steady_clock::now();
    call();
    cost.seconds =
        std::min(cost.seconds, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  const sg::Profiler profiler;
  call();
  cost.bytes = static_cast<double>(profiler.profile().peak_bytes);
  return cost;
}

// The logistic map, with a growth rate at which it converges.
void scalar_loop() {
  sg::Graph graph;
  const sg::Output rate = graph.placeholder<double>("rate", {});
  const sg::Output steps = graph.placeholder<int>("steps", {});
  const auto step = [&](const sg::Outputs& c) { return sg::Outputs{c[0] + 1, rate * c[1] * (1 - c[1])}; };
  const sg::Output x = sg::while_loop([&](const sg::Outputs& c) { return c[0] < steps; }, step, {0, rate / 10})[1];
  const sg::Output slope = sg::gradients(x, {rate})[0];
  fmt::print("{:>10} {:>14} {:>18} {:>21}\n", "iterations", "value, ns each", "gradient, ns each",
             "gradient, bytes each");
  for (const int count : {10'000, 100'000, 1'000'000}) {
    sg::Session session(graph);
    sg::Callable value = session.prepare({rate, steps}, {x});
    sg::Callable gradient = session.prepare({rate, steps}, {x, slope});
    const Cost forward = measure([&] { value(2.5, count); }, 5);
    const Cost backward = measure([&] { gradient(2.5, count); }, 5);
    fmt::print("{:>10} {:>14.1f} {:>18.1f} {:>21.1f}\n", count, 1e9 * forward.seconds / count,
               1e9 * backward.seconds / count, backward.bytes / count);
  }
}

// 64 tanh layers of width 128 on 2,048 rows, in blocks of 8.
Cost deep_network(bool recomputes) {
  constexpr int width = 128;
  sg::Graph graph({.seed = 1});
  sg::Output h = graph.variable<float>("x", {2048, width}, sg::init::normal(1), {.trainable = false});
  const auto block = [&](sg::Outputs in) {
    for (int layer = 0; layer < 8; ++layer) {
      const std::string name = fmt::format("w{}", graph.variables().size());
      in[0] = sg::tanh(sg::matmul(in[0], graph.variable<float>(name, {width, width}, sg::init::glorot_uniform())));
    }
    return in;
  };
  for (int i = 0; i < 8; ++i) h = (recomputes ? sg::recompute(block, {h}) : block({h}))[0];
  sg::GradientDescent optimizer({.learning_rate = 1e-3});
  const sg::Operation train = optimizer.minimize(sg::reduce_mean(sg::square(h)));
  sg::Session session(graph);
  session.initialize_variables();
  sg::Callable step = session.prepare({}, {}, {train});
  return measure([&] { step(); }, 8);
}

}  // namespace

int main() {
  scalar_loop();
  const Cost plain = deep_network(false);
  const Cost thrifty = deep_network(true);
  fmt::print("\n{:<10} {:>8} {:>8}\n", "", "MB", "step, ms");
  fmt::print("{:<10} {:>8.1f} {:>8.1f}\n", "plain", plain.bytes / 1e6, 1e3 * plain.seconds);
  fmt::print("{:<10} {:>8.1f} {:>8.1f}\n", "recompute", thrifty.bytes / 1e6, 1e3 * thrifty.seconds);
  fmt::print("recompute takes {:.1f} times less memory and {:.2f} times as long\n", plain.bytes / thrifty.bytes,
             thrifty.seconds / plain.seconds);
}
