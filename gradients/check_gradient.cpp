#include "check_gradient.hpp"

#include <cmath>

#include "../autodiff/graph/node_data.hpp"
#include "../autodiff/tensor/hash.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "../ops/reduce/reduce.hpp"
#include "gradients.hpp"

namespace symgrad {
namespace {

using detail::Handles;

class Checker {
 public:
  Checker(const std::vector<Tensor>& point, const GradientCheckOptions& options)
      : options_(options),
        graph_({.seed = options.seed}),
        session_(graph_, options.session),
        point_(point),
        state_(options.seed) {
    for (const Tensor& value : point) {
      if (is_float(value.dtype()) && value.dtype() != DType::float64)
        detail::fail("check_gradient needs float64 inputs; {} is too coarse for differences", to_string(value.dtype()));
      const Shape shape = options.unknown_extents ? Shape(std::vector(value.shape().rank(), any)) : value.shape();
      inputs_.push_back(graph_.placeholder(fmt::format("input{}", inputs_.size()), value.dtype(), shape));
      if (is_float(value.dtype())) varied_.push_back(static_cast<int>(inputs_.size()) - 1);
    }
    if (varied_.empty()) detail::fail("check_gradient needs at least one float64 input");
  }

  GradientReport run(const std::function<Output(const Outputs&)>& function) {
    const Output y = function(inputs_);
    if (y.dtype() != DType::float64) detail::fail("check_gradient needs a float64 result, not {}", to_string(y));
    session_.initialize_variables();
    // The square makes the incoming gradient depend on the inputs, so higher orders reach the rules of linear ops too.
    const Shape shape = evaluate({y})[0].shape();
    Output scalar = weighted_sum(y, shape) + weighted_sum(square(y), shape);
    Outputs xs;
    for (const int input : varied_) xs.push_back(inputs_[input]);
    for (int order = 1; order <= options_.order; ++order) {
      const Outputs grads = Inputs(gradients(scalar, xs, {.registry = options_.registry})).outputs();
      const std::vector<Tensor> values = evaluate(grads);
      Output next = Input(0.0).output_like(y);
      for (std::size_t k = 0; k < grads.size(); ++k) {
        compare(order, varied_[k], scalar, values[k]);
        next = next + weighted_sum(grads[k], point_[varied_[k]].shape());
      }
      scalar = next;
    }
    return report_;
  }

 private:
  double uniform() { return static_cast<double>(detail::mix(state_++) >> 11) * 0x1p-53; }

  Output weighted_sum(const Output& value, const Shape& shape) {
    std::vector<double> weights(shape.elements());
    for (double& weight : weights) weight = (uniform() < 0.5 ? -1 : 1) * (0.25 + uniform() / 2);
    return reduce_sum(value * Tensor::from(weights, shape));
  }

  std::vector<Tensor> evaluate(const Outputs& fetches) {
    std::vector<Feed> feeds;
    for (std::size_t i = 0; i < inputs_.size(); ++i) feeds.push_back({inputs_[i], point_[i]});
    detail::GraphData& graph = Handles::graph(graph_);
    if (graph.run_counter != nullptr) feeds.push_back({Handles::wrap(graph, detail::Value{graph.run_counter}), 0});
    return session_.run(feeds, fetches);
  }

  double difference(const Output& scalar, int input, std::int64_t index) {
    const Tensor original = point_[input];
    const double x = original.values<double>()[index];
    const double step = options_.step * std::max(1.0, std::abs(x));
    const auto at = [&](double moved) {
      point_[input] = detail::deep_copy(original);
      detail::elements_of<double>(point_[input])[index] = moved;
      return evaluate({scalar})[0].item<double>();
    };
    const double slope = (at(x + step) - at(x - step)) / (2 * step);
    point_[input] = original;
    return slope;
  }

  void compare(int order, int input, const Output& scalar, const Tensor& gradient) {
    const std::int64_t size = point_[input].size();
    if (gradient.shape() != point_[input].shape()) {
      return note(HUGE_VAL, fmt::format("order {}, input {}: the gradient has shape {}", order, input,
                                        to_string(gradient.shape())));
    }
    for (std::int64_t entry = 0; entry < std::min<std::int64_t>(size, options_.max_entries); ++entry) {
      const auto index =
          size <= options_.max_entries ? entry : static_cast<std::int64_t>(uniform() * static_cast<double>(size));
      const double symbolic = gradient.values<double>()[index];
      const double numeric = difference(scalar, input, index);
      const double error = std::abs(symbolic - numeric) / std::max(1.0, std::abs(numeric));
      note(std::isnan(error) ? HUGE_VAL : error, fmt::format("order {}, input {}, element {}: symbolic {}, numeric {}",
                                                             order, input, index, symbolic, numeric));
    }
  }

  void note(double error, std::string entry) {
    if (error > report_.worst_error || report_.worst_entry.empty())
      report_ = {error <= options_.tolerance, error, std::move(entry)};
  }

  const GradientCheckOptions& options_;
  Graph graph_;
  Session session_;
  std::vector<Tensor> point_;
  std::uint64_t state_;
  Outputs inputs_;
  std::vector<int> varied_;
  GradientReport report_;
};

}  // namespace

GradientReport check_gradient(const std::function<Output(const Outputs&)>& function, const std::vector<Tensor>& point,
                              const GradientCheckOptions& options, Location location) {
  detail::set_current_location(location);
  if (options.order < 1 || options.max_entries < 1 || !(options.step > 0) || !(options.tolerance > 0)) {
    detail::fail("check_gradient: order, max_entries, step and tolerance must be above 0");
  }
  return Checker(point, options).run(function);
}

}  // namespace symgrad
