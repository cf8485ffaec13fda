// Checks whether late training steps take longer than early ones, in two cases where other libraries slow down.
#include <algorithm>
#include <chrono>
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

// `step` takes the size of the gradient, which is 1 in the first step and `later` in the others.
void compare(const char* name, const sg::Output& size, const sg::Operation& train, double later) {
  constexpr int steps = 1200;
  constexpr int window = 200;
  sg::Session session(size.graph(), {.threads = 1});
  session.initialize_variables();
  sg::Callable step = session.prepare({size}, {}, {train});
  step(1);
  std::vector<double> times;
  for (int i = 0; i < steps; ++i) {
    const auto start = std::chrono::steady_clock::now();
    step(later);
    times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
  }
  const auto median_from = [&](int first) {
    std::sort(times.begin() + first, times.begin() + first + window);
    return times[first + window / 2];
  };
  const double early = median_from(0);
  const double late = median_from(steps - window);
  fmt::print("{:<45} early {:.2f} us, late {:.2f} us (x{:.2f})\n", name, early, late, late / early);
}

}  // namespace

int main() try {
  sg::Graph graph;
  const sg::Output size = graph.placeholder<float>("size", {});
  const sg::Variable weights = graph.variable<float>("weights", {100'000}, sg::init::normal(1));
  compare("Adam, with moments that fade below the floats", size, sg::Adam().minimize(sg::reduce_sum(weights) * size),
          0);
  const sg::Variable table = graph.variable<float>("table", {2, 64}, sg::init::normal(1));
  const sg::Output loss = sg::reduce_sum(sg::gather(table, {1, 0, 1})) * size;
  compare("Momentum, with a sparse gradient in each step", size, sg::Momentum({.learning_rate = 0.1}).minimize(loss),
          1);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
