// Gamma draws, by Marsaglia and Tsang's rejection method, in float64.
#include <cmath>
#include <limits>

#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "random.hpp"
#include "streams.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

// A normal draw by Marsaglia's polar method. Neither coordinate is ever 0, so the logarithm is finite.
double polar_normal(DrawBits& bits) {
  for (;;) {
    const double a = 2 * bits.uniform() - 1;
    const double b = 2 * bits.uniform() - 1;
    const double square = a * a + b * b;
    if (square < 1) return a * std::sqrt(-2 * std::log(square) / square);
  }
}

// The first acceptance test (the squeeze) does not involve alpha and passes most tries, so no alpha makes this loop
// long.
double gamma_of_at_least_one(double alpha, DrawBits& bits) {
  const double d = alpha - 1.0 / 3;
  const double scale = 1 / (3 * std::sqrt(d));
  for (;;) {
    const double x = polar_normal(bits);
    const double t = scale * x;
    if (t <= -1) continue;
    const double u = bits.uniform();
    // The second test's bound is x²/2 + d (1 - v + log v) for v = (1 + t)³, arranged to cancel less for a huge d.
    if (u < 1 - 0.0331 * (x * x) * (x * x) || std::log(u) < d * (3 * (std::log1p(t) - t) + t * t * (1.5 - t))) {
      return d * ((1 + t) * (1 + t) * (1 + t));
    }
  }
}

double gamma_draw(double alpha, DrawBits bits) {
  if (!(alpha >= 0)) return std::numeric_limits<double>::quiet_NaN();
  if (alpha >= 1) return gamma_of_at_least_one(alpha, bits);
  const double larger = gamma_of_at_least_one(alpha + 1, bits);
  return larger * std::exp(std::log(bits.uniform()) / std::abs(alpha));
}

// The axes of `shape` come first in the result, but the rows of the key are the first axes of `alpha`.
void infer_random_gamma(InferContext& c) {
  require_key_rows(c, 2, c.shape(1));
  Extents shape = c.extents(0);
  if (shape.size() + c.rank(1) > max_internal_rank) c.fail("the result would have too many axes");
  shape.append(c.shape(1), 0);
  c.set(0, shape);
}

template <class T>
void draw_gammas(const Task& task, const Draws& draws, int64_t alphas, int64_t row_alphas) {
  for (int64_t i = draws.first; i < draws.last; ++i) {
    const int64_t which = draws.row * row_alphas + i % row_alphas;
    const double value = gamma_draw(task.input<T>(1)[which], {draws.key, i});
    task.output<T>(0)[i / row_alphas * alphas + which] = static_cast<T>(value);
  }
}

void prepare_random_gamma(PrepareContext& c) {
  const RowKeys keys(c, 2);
  const int64_t alphas = c.shape(1).elements();
  const auto fill = with_float(c.dtype(1), []<class T>(T) { return &draw_gammas<T>; });
  for_draws(c, keys, 40, [=](const Task& task, const Draws draws) { fill(task, draws, alphas, alphas / keys.rows()); });
}

const OpDef& random_gamma_op() {
  static const OpDef op = {.name = "RandomGamma",
                           .signature = "shape: S, alpha: T, key: keys*int64 -> output: T; S: index, T: float",
                           .attrs = with_seeds({}),
                           .infer = infer_random_gamma,
                           .prepare = prepare_random_gamma,
                           .engine = Engine{.never_fails = true}};
  return op;
}

}  // namespace

Output drawn_gammas(const Output& alpha) {
  if (!is_float(alpha.dtype())) fail("random_gamma needs a float alpha, not {}", to_string(alpha));
  const Graph graph = alpha.graph();
  const Output draws = draw(graph, random_gamma_op(), {std::vector<int64_t>(), alpha});
  return maximum(draws, limits_of(alpha.dtype()).smallest);
}

void add_random_gamma_ops(OpTable& ops) { ops.add(random_gamma_op()); }

}  // namespace symgrad::detail
