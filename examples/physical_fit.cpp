// Fits the conductances of a thermal network to noisy readings by Gauss-Newton, and gives their standard errors.
//
//   ./run example physical_fit
//
// A heater warms a chip, which sits on a plate inside a case. A vent opens when the case is 15 K above the room. The
// model is a template that knows nothing of symgrad: on doubles it makes the readings, and on Reals it is traced.
#include <random>
#include <symgrad/eigen.hpp>
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

double where(bool condition, double if_true, double if_false) { return condition ? if_true : if_false; }

// How fast the chip, the plate and the case warm up, in K/s. Temperatures count from the room's.
template <class T>
Eigen::Vector3<T> warming(const Eigen::Vector3<T>& temperature, const Eigen::Vector4<T>& conductance, const T& power) {
  Eigen::Vector3<T> inflow(power, 0, -conductance[2] * temperature[2]);
  for (int i = 0; i < 2; ++i) {
    const T flow = conductance[i] * (temperature[i] - temperature[i + 1]);
    inflow[i] -= flow;
    inflow[i + 1] += flow;
  }
  inflow[2] -= where(temperature[2] > 15, conductance[3] * (temperature[2] - 15), 0);
  return inflow.cwiseQuotient(Eigen::Vector3d(20, 60, 150));  // The heat capacities, in J/K.
}

// The temperatures at the next reading, after five midpoint steps of a second.
template <class T>
Eigen::Vector3<T> advance(Eigen::Vector3<T> temperature, const Eigen::Vector4<T>& conductance, const T& power) {
  for (int second = 0; second < 5; ++second) {
    const Eigen::Vector3<T> midpoint = temperature + warming(temperature, conductance, power) / 2;
    temperature += warming(midpoint, conductance, power);
  }
  return temperature;
}

struct Experiment {
  std::vector<double> powers, readings;
};

// The heater is switched on and off twice, and each of the three sensors has a noise of 0.2 K.
Experiment simulate(const Eigen::Vector4d& conductance) {
  std::mt19937 random(1);
  std::normal_distribution<double> noise(0, 0.2);
  Experiment experiment;
  Eigen::Vector3d temperature = Eigen::Vector3d::Zero();
  for (int i = 0; i < 400; ++i) {
    experiment.powers.push_back(i / 100 % 2 == 0 ? 30 : 0);
    temperature = advance(temperature, conductance, experiment.powers.back());
    for (const double exact : temperature) experiment.readings.push_back(exact + noise(random));
  }
  return experiment;
}

// One reading is traced, and `scan` repeats it. A C++ loop over all readings would be unrolled.
sg::Output predicted_readings(sg::Graph& graph, const sg::Output& conductance, const std::vector<double>& powers) {
  const auto step = [&](const sg::Outputs& carry, const sg::Outputs& power) {
    const Eigen::Vector3<sg::Real> next =
        advance(Eigen::Vector3<sg::Real>(sg::to_reals(carry[0]).data()),
                Eigen::Vector4<sg::Real>(sg::to_reals(conductance).data()), sg::Real(power[0]));
    const sg::Output temperature = sg::from_reals(graph, {next.begin(), next.end()});
    return sg::ScanResult{.carry = {temperature}, .ys = {temperature}};
  };
  return sg::reshape(sg::scan(step, {graph.constant({0.0, 0.0, 0.0})}, {graph.constant(powers)}).ys[0], {-1});
}

}  // namespace

int main() try {
  const Eigen::Vector4d truth(2, 1.2, 0.5, 1.5);
  const Experiment experiment = simulate(truth);

  sg::Graph graph;
  const sg::Output conductance = graph.placeholder<double>("conductance", {4});
  const sg::Output residuals = predicted_readings(graph, conductance, experiment.powers) - experiment.readings;
  const sg::Output jacobian = sg::jacobian(residuals, conductance);
  const sg::Output improved = conductance - sg::least_squares(jacobian, residuals);
  // The covariance of the estimates is the noise's variance times (JᵀJ)⁻¹.
  const sg::Output variance = sg::dot(residuals, residuals) / (experiment.readings.size() - 4);
  const sg::Output covariance = variance * sg::inverse(sg::matmul(jacobian, jacobian, {.transpose_a = true}));

  sg::Session session(graph);
  sg::Tensor estimate = sg::Tensor::from<double>({1, 1, 1, 1});
  for (int iteration = 0; iteration < 8; ++iteration) estimate = session.run({{conductance, estimate}}, {improved})[0];
  const std::vector<sg::Tensor> errors =
      session.run({{conductance, estimate}}, {sg::sqrt(sg::diagonal(covariance)), sg::sqrt(variance)});

  constexpr std::array names = {"chip to plate", "plate to case", "case to room", "vent"};
  for (int i = 0; i < 4; ++i) {
    fmt::print("{:13}  {:.4f} +- {:.4f} W/K, true {}\n", names[i], estimate.at<double>({i}), errors[0].at<double>({i}),
               truth[i]);
  }
  fmt::print("noise {:.3f} K\n", errors[1]);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
