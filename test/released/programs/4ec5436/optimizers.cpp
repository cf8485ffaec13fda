// Optimizers, the parts of a training step, and L-BFGS.
#include "check.hpp"

namespace program {
namespace {

// One step from x = 1 with a gradient of 2 must lead to `expected`. Each optimizer's options are given twice.
template <class Algorithm, class Options>
void expect_step(const Options& by_name, const Options& by_place, double expected, const Strings& slots,
                 sg::Location where = sg::Location::here()) {
  // A subclass that passes the update on.
  struct Subclass : Algorithm {
    using Algorithm::Algorithm;
    sg::Operation update(const sg::Variable& variable, const sg::Gradient& gradient) override {
      return Algorithm::update(variable, gradient);
    }
  };
  const std::unique_ptr<sg::Optimizer> optimizers[] = {std::make_unique<Algorithm>(by_name),
                                                       std::make_unique<Subclass>(by_place)};
  for (const auto& optimizer : optimizers) {
    sg::Graph graph;
    const sg::Variable x = given(graph, {1}, {});
    expect(sg::value_after(x, optimizer->minimize(x * x)), {expected}, where);
    expect(optimizer->name() == "own" && optimizer->get_slot_names() == slots, where);
  }
}

void use_algorithms() {
  expect_step<sg::GradientDescent, sg::GradientDescentOptions>({.learning_rate = 0.1, .name = "own"}, {0.1, "own"}, 0.8,
                                                               {});
  expect_step<sg::Momentum, sg::MomentumOptions>(
      {.learning_rate = 0.1, .momentum = 0.5, .use_nesterov = true, .lazy = false, .name = "own"},
      {0.1, 0.5, true, false, "own"}, 0.7, {"momentum"});
  expect_step<sg::Adagrad, sg::AdagradOptions>({.learning_rate = 0.3, .initial_accumulator_value = 5, .name = "own"},
                                               {0.3, 5, "own"}, 0.8, {"accumulator"});
  expect_step<sg::Adadelta, sg::AdadeltaOptions>(
      {.learning_rate = 0.3, .rho = 0.25, .epsilon = 1, .lazy = false, .name = "own"}, {0.3, 0.25, 1, false, "own"},
      0.7, {"accum", "accum_update"});
  expect_step<sg::RMSProp, sg::RMSPropOptions>({.learning_rate = 0.1,
                                                .decay = 0.5,
                                                .momentum = 0.2,
                                                .epsilon = 2.5,
                                                .centered = true,
                                                .lazy = false,
                                                .name = "own"},
                                               {0.1, 0.5, 0.2, 2.5, true, false, "own"}, 0.9,
                                               {"mg", "momentum", "rms"});
  const sg::AdamOptions by_name = {
      .learning_rate = 0.1, .beta1 = 0.5, .beta2 = 0.75, .epsilon = 1, .lazy = false, .name = "own"};
  const sg::AdamOptions by_place = {0.1, 0.5, 0.75, 1, false, "own"};
  expect_step<sg::Adam>(by_name, by_place, 0.95, {"m", "v"});
  expect_step<sg::AdaMax>(by_name, by_place, 1 - 0.2 / 3, {"m", "v"});
  expect_step<sg::Nadam>(by_name, by_place, 0.925, {"m", "v"});
  const auto all = [](const sg::Variable&) { return true; };
  expect_step<sg::AdamW, sg::AdamWOptions>({.learning_rate = 0.1,
                                            .beta1 = 0.5,
                                            .beta2 = 0.75,
                                            .epsilon = 2,
                                            .weight_decay = 3,
                                            .lazy = false,
                                            .name = "own",
                                            .decays = all},
                                           {0.1, 0.5, 0.75, 2, 3, false, "own", all}, 0.65, {"m", "v"});
  expect_step<sg::Ftrl, sg::FtrlOptions>({.learning_rate = 0.5,
                                          .learning_rate_power = -1,
                                          .initial_accumulator_value = 2,
                                          .l1_regularization_strength = 1,
                                          .l2_regularization_strength = 4,
                                          .l2_shrinkage_regularization_strength = 0.25,
                                          .lazy = false,
                                          .name = "own"},
                                         {0.5, -1, 2, 1, 4, 0.25, false, "own"}, 0.225, {"accum", "linear"});
  expect_step<sg::Lion, sg::LionOptions>(
      {.learning_rate = 0.1, .beta1 = 0.5, .beta2 = 0.75, .weight_decay = 2, .lazy = false, .name = "own"},
      {0.1, 0.5, 0.75, 2, false, "own"}, 0.7, {"m"});
  expect(sg::Adam().name() == "Adam" && sg::AdaMax().name() == "AdaMax" && sg::Nadam().name() == "Nadam");
  expect(sg::AdamW().name() == "AdamW" && sg::Adadelta().name() == "Adadelta" && sg::Lion({0.1}).name() == "Lion");
  expect_error<sg::InvalidArgument>([] { sg::Adam({.beta1 = 2}); });
}

class FadingMomentum : public sg::Optimizer {
 public:
  explicit FadingMomentum(sg::Hyperparameter rate) : Optimizer("Fading"), rate_(rate) {}

 protected:
  sg::Operation update(const sg::Variable& variable, const sg::Gradient& gradient) override {
    const sg::Output rate = rate_.like(variable) * power_of_step(variable, "fade", 0.5) * state(variable, "gain", 2);
    const Formula formula = [&](sg::Output& x, sg::Outputs& slots, const sg::Output& g) {
      slots[0] += g;
      x -= rate * slots[0];
    };
    return apply(variable, {slot(variable, "velocity", 1)}, gradient, false, formula);
  }

 private:
  sg::Hyperparameter rate_;
};

void use_training_parts() {
  sg::Graph graph;
  const sg::Variable a = given(graph, {3}), b = given(graph, {4});
  sg::GradientDescent descent({1});
  const std::vector<sg::GradientAndVariable> gradients = descent.compute_gradients(sg::l2_loss(a) + sg::l2_loss(b));
  const auto& [gradient, variable] = gradients[0];
  expect(variable == a && gradients[1].variable == b);
  expect(sg::global_norm(gradients), {5});
  expect(sg::clip_by_value(gradients, 0, 3.5)[1].gradient, {3.5});
  expect(sg::clip_by_norm(gradients, 1)[1].gradient, {1});
  expect(sg::clip_by_global_norm(gradients, 1)[1].gradient, {0.8});
  expect(sg::value_after(b, descent.apply_gradients({{gradient, b}, {.gradient = gradient, .variable = a}})), {1});
  expect(descent.compute_gradients(a * b, {b}, {.unconnected = sg::Unconnected::error}).size() == 1);

  const sg::GradientAccumulator sums(gradients, {.weight = 2, .name = "Sum"});
  const sg::GradientAccumulator by_place(gradients, sg::GradientAccumulatorOptions{1, "Other"}), plain(gradients);
  const sg::Operation apply = descent.apply_gradients(sums.take());
  const sg::MovingAverage averages({a}, {.decay = 0.5, .warm_up = false, .name = "Mean"});
  const sg::MovingAverage slow({a}, sg::MovingAverageOptions{0.9, true, "Slow"}), usual({b});
  sg::Session session = started(graph);
  session.run({}, {}, {sums.add(), averages.update()});
  expect(session.read(sums.weight()), {2});
  expect(session.read(*sums.sum(a)), {6});
  expect(!sums.variables().empty() && by_place.sum(a)->name() == "given0/Other" && plain.sum(b).has_value());
  session.run({}, {}, {averages.update_after(apply)});
  session.run({}, {}, {averages.swap()});
  expect(session.read(a), {1.5});
  expect(session.read(*averages.average(a)), {0});
  expect(averages.variables().size() == 2 && slow.average(a)->name() == "given0/Slow" && !usual.average(a));
}

void use_schedules() {
  using namespace sg::schedule;
  sg::Graph graph;
  const sg::Output step = sg::global_step(graph) + 2;
  expect(piecewise_constant(step, {1, 5}, {1, 2, 3}), {2});
  expect(exponential_decay(step, {.initial = 8, .decay_steps = 4, .decay_rate = 0.25, .staircase = false}), {4});
  expect(exponential_decay(step, ExponentialOptions{8, 4, 0.25, true}), {8});
  expect(polynomial_decay(step, {.initial = 9, .decay_steps = 4, .end = 1, .power = 2}), {3});
  expect(polynomial_decay(step, PolynomialOptions{9, 4, 1, 1}), {5});
  expect(cosine_decay(step, {.initial = 9, .decay_steps = 4, .end = 1}), {5});
  expect(warm_up(step, 6, cosine_decay(step, CosineOptions{8, 4, 0})), {2});
  expect(sg::Hyperparameter(3).number() == 3.0 && !sg::Hyperparameter(step).number());
}

void use_lbfgs() {
  sg::Graph graph;
  const sg::Variable x = given(graph, {0, 0});
  const sg::Output target = graph.placeholder<double>("target", {2});
  const sg::Output loss = sg::l2_loss((x - target) * Doubles{1, 3});
  const sg::LBFGS plain(loss);
  const sg::LBFGS by_name(loss, {x},
                          {.history = 3,
                           .max_iterations = 1,
                           .gradient_tolerance = 1e-9,
                           .loss_tolerance = 0,
                           .sufficient_decrease = 1e-3,
                           .curvature = 0.8,
                           .max_line_search = 20,
                           .registry = nullptr,
                           .name = "Short"});
  const sg::LBFGS by_place(loss, sg::LBFGSOptions{3, 50, 1e-9, 0, 1e-3, 0.8, 20, nullptr, "Long"});
  sg::Session session = started(graph);
  const auto [stop, value, gradient_norm, iterations, evaluations] = by_name.minimize(session, {{target, {1, 2}}});
  expect(stop == sg::LBFGSStop::max_iterations && value < 18.5 && gradient_norm > 0 && iterations == 1 &&
         evaluations > 1);
  const sg::LBFGSResult result = plain.minimize(session, {{target, {1, 2}}});
  expect(result.converged() && result.loss < 1e-12 && result.gradient_norm < 1e-6);
  expect(result.evaluations >= result.iterations);
  expect(result.stop == sg::LBFGSStop::gradient_tolerance || result.stop == sg::LBFGSStop::loss_tolerance);
  expect(session.read(x), {1, 2});
  expect(by_place.minimize(session, {{target, {infinity, 0.0}}}).stop == sg::LBFGSStop::not_finite);
  expect(!sg::to_string(sg::LBFGSStop::line_search_failed).empty());
  expect(by_place.get_slot(x, "s")->shape() == sg::Shape{3, 2} && by_place.get_slot_names() == Strings{"s", "y"});
  expect(sg::get_optimizer_variables(by_place) == by_place.variables());
}

}  // namespace

void use_optimizers() {
  use_algorithms();
  use_training_parts();
  use_schedules();
  use_lbfgs();

  sg::Graph graph;
  const sg::Variable w = graph.variable("w", sg::Tensor::scalar(1.0));
  sg::Adam first;
  const sg::Operation train = sg::count_step(first.minimize(w * w, {w}));
  sg::Adam adam = std::move(first);
  expect(names_of(adam.variables()) == Strings{"beta1_power", "beta2_power", "w/Adam", "w/Adam_1"});
  expect(sg::get_optimizer_variables(adam) == adam.variables() && !adam.get_slot(w, "absent"));
  sg::Session session = started(graph);
  session.run({}, {}, {train});
  expect(session.read(w), {0.999});
  expect(session.read(*adam.get_slot(w, "m")), {0.2});
  expect(session.read(sg::global_step(graph)), {1});
  adam = sg::Adam();
  expect(adam.variables().empty());
  expect(sg::value_after(w, FadingMomentum(0.1).minimize(w * w)), {0.7});
}

}  // namespace program
