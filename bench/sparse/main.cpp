// Times the tridiagonal Hessian of Rosenbrock's function against one product of it with a vector, on one thread.
#include <algorithm>
#include <chrono>
#include <limits>
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

template <class Action>
double milliseconds_for(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

void measure(std::int64_t variables) {
  sg::Graph graph;
  const sg::Output x = graph.placeholder<double>("x", {variables});
  const sg::Output vector = graph.placeholder<double>("vector", {variables});
  const sg::Output heads = x[sg::Slice{0, -1}];
  const sg::Output y = 100 * sg::square(x[sg::Slice{1}] - heads * heads) + sg::square(1 - heads);
  sg::SparseMatrix hessian;
  const double build = milliseconds_for([&] { hessian = sg::sparse_hessian(y, x); });

  const sg::Output product = sg::hvp(y, {x}, {vector})[0];
  sg::Session session(graph, {.threads = 1});
  sg::Callable run_hessian = session.prepare({x}, {hessian.values});
  sg::Callable run_product = session.prepare({x, vector}, {product});
  const sg::Tensor point = sg::Tensor::from(std::vector<double>(variables, 0.5));
  double whole = std::numeric_limits<double>::infinity();
  double one = whole;
  for (int i = 0; i < 100; ++i) {
    whole = std::min(whole, milliseconds_for([&] { run_hessian(point); }));
    one = std::min(one, milliseconds_for([&] { run_product(point, point); }));
  }
  fmt::print("{:>9} variables: built in {:.0f} ms; a run takes {:.3f} ms, or {:.1f} times an hvp\n", variables, build,
             whole, whole / one);
}

}  // namespace

int main() {
  for (const std::int64_t variables : {20'000, 200'000, 2'000'000}) measure(variables);
}
