#include "descent.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "../../gradients/gradient_parts.hpp"
#include "line_search.hpp"

namespace symgrad::detail {
namespace {

double dot(const Coordinates& a, const Coordinates& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

Coordinates plus_scaled(Coordinates a, double factor, const Coordinates& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += factor * b[i];
  return a;
}

double largest_size(const Coordinates& a) {
  double largest = 0;
  for (const double element : a) largest = std::isnan(element) ? element : std::max(largest, std::abs(element));
  return largest;
}

// Applies the initial inverse Hessian: multiplies `q` by s·y / y·y of the newest pair. That takes two steps, since the
// factor or y·y may overflow. With no pair, `q` is scaled to a largest element of 1.
void scale_to_curvature(Coordinates& q, const std::deque<CurvaturePair>& history) {
  const double size = largest_size(history.empty() ? q : history.back().y);
  for (double& element : q) element /= size;
  if (history.empty()) return;
  const auto& [s, y] = history.back();
  double scaled_square = 0;
  for (const double element : y) scaled_square += element / size * element;
  const double length = dot(s, y) / scaled_square;
  for (double& element : q) element *= length;
}

// The two-loop recursion: minus the gradient, times the inverse Hessian that the history implies.
Coordinates direction_for(Coordinates q, const std::deque<CurvaturePair>& history) {
  std::vector<double> weights(history.size());
  std::vector<double> curvatures(history.size());
  for (auto i = std::ssize(history) - 1; i >= 0; --i) {
    curvatures[i] = dot(history[i].s, history[i].y);
    weights[i] = dot(history[i].s, q) / curvatures[i];
    q = plus_scaled(std::move(q), -weights[i], history[i].y);
  }
  scale_to_curvature(q, history);
  for (std::size_t i = 0; i < history.size(); ++i) {
    const double correction = weights[i] - dot(history[i].y, q) / curvatures[i];
    q = plus_scaled(std::move(q), correction, history[i].s);
  }
  std::ranges::transform(q, q.begin(), std::negate());
  return q;
}

struct Place {
  Coordinates x;
  Coordinates gradient = {};
  double loss = 0;
};

class Descent {
 public:
  Descent(const Objective& objective, std::deque<CurvaturePair>& history, const LBFGSOptions& options)
      : objective_(objective), history_(history), options_(options) {}

  LBFGSResult run(Coordinates& x) {
    here_ = place_at(x);
    result_.stop = iterate();
    result_.loss = here_.loss;
    result_.gradient_norm = largest_size(here_.gradient);
    x = std::move(here_.x);
    return result_;
  }

 private:
  LBFGSStop iterate() {
    if (!std::isfinite(here_.loss) || !std::isfinite(largest_size(here_.gradient))) return LBFGSStop::not_finite;
    bool has_stalled = false;
    while (largest_size(here_.gradient) > options_.gradient_tolerance) {
      if (has_stalled) return LBFGSStop::loss_tolerance;
      if (result_.iterations == options_.max_iterations) return LBFGSStop::max_iterations;
      std::optional<Place> next = search(direction_for(here_.gradient, history_));
      if (!next && !history_.empty()) {
        next = search(direction_for(here_.gradient, {}));
        if (next) history_.clear();
      }
      if (!next) return LBFGSStop::line_search_failed;
      has_stalled = here_.loss - next->loss <= options_.loss_tolerance * std::abs(here_.loss);
      move_to(std::move(*next));
    }
    return LBFGSStop::gradient_tolerance;
  }

  Place place_at(Coordinates x) {
    Place place = {std::move(x)};
    objective_.round(place.x);
    place.loss = objective_.evaluate(place.x, place.gradient);
    ++result_.evaluations;
    return place;
  }

  std::optional<Place> search(const Coordinates& direction) {
    const double slope = dot(here_.gradient, direction);
    if (!(slope < 0)) return {};
    Place last;
    double last_step = 0;
    const auto evaluate = [&](double step) {
      last = place_at(plus_scaled(here_.x, step, direction));
      last_step = step;
      return LinePoint{step, last.loss, dot(last.gradient, direction)};
    };
    const double loss_rounding = 8 * objective_.epsilon * std::abs(here_.loss);
    const double step = search_line(evaluate, {0, here_.loss, slope}, loss_rounding, options_).step;
    if (step == 0) return {};
    if (step != last_step) evaluate(step);
    return last;
  }

  void move_to(Place next) {
    CurvaturePair pair = {plus_scaled(next.x, -1, here_.x), plus_scaled(next.gradient, -1, here_.gradient)};
    objective_.round(pair.s);
    objective_.round(pair.y);
    if (dot(pair.s, pair.y) > 0) history_.push_back(std::move(pair));
    if (std::ssize(history_) > options_.history) history_.pop_front();
    here_ = std::move(next);
    ++result_.iterations;
  }

  const Objective& objective_;
  std::deque<CurvaturePair>& history_;
  const LBFGSOptions& options_;
  Place here_;
  LBFGSResult result_;
};

}  // namespace

LBFGSResult descend(const Objective& objective, Coordinates& x, std::deque<CurvaturePair>& history,
                    const LBFGSOptions& options) {
  return Descent(objective, history, options).run(x);
}

}  // namespace symgrad::detail
