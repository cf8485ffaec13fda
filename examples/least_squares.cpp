// Least squares by Newton's method, with standard errors from the Hessian, on NIST's reference data for linear
// regression (https://www.itl.nist.gov/div898/strd/), which Debian's gretl-data holds.
//
//   ./run example least_squares [FILE.dat...]
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

struct Certified {
  int number = 0;  // The 3 of B3.
  double estimate = 0;
  double standard_error = 0;
};

struct Regression {
  std::vector<Certified> certified;
  std::vector<double> responses;
  std::vector<double> design;  // A row for each response, and a column for each coefficient.
};

// Coefficient k multiplies predictor k or, if there is only one predictor, its kth power.
void add_observation(Regression& problem, const std::vector<double>& row) {
  problem.responses.push_back(row[0]);
  for (const Certified& each : problem.certified) {
    const bool is_power = row.size() == 2 || each.number == 0;
    problem.design.push_back(is_power ? std::pow(row[1], each.number) : row.at(each.number));
  }
}

// The certified values are on lines such as "B1 1.002 0.0004". The observations follow the line "Data: y x".
Regression read_regression(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error(fmt::format("cannot open {}", path.string()));
  Regression problem;
  bool is_in_data = false;
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    char letter = 0;
    Certified found;
    if (is_in_data) {
      const std::vector<double> row(std::istream_iterator<double>(words), {});
      if (row.size() >= 2) add_observation(problem, row);
    } else if (words >> letter >> found.number >> found.estimate >> found.standard_error && letter == 'B') {
      problem.certified.push_back(found);
    }
    is_in_data = is_in_data || (line.starts_with("Data:") && !problem.certified.empty());
  }
  if (problem.responses.size() <= problem.certified.size()) {
    throw std::runtime_error(fmt::format("{} is not one of NIST's files for linear regression", path.string()));
  }
  return problem;
}

// NIST certifies 15.
double digits_in_common(double value, double certified) {
  const double error = std::abs(value - certified) / (certified == 0 ? 1 : std::abs(certified));
  return std::isnan(error) ? 0 : std::clamp(-std::log10(error), 0.0, 15.0);
}

void fit(const std::filesystem::path& path) {
  const Regression problem = read_regression(path);
  const std::size_t rows = problem.responses.size();
  const std::size_t columns = problem.certified.size();

  sg::Graph graph;
  const sg::Variable b = graph.variable<double>("b", {columns}, sg::init::zeros());
  const sg::Output predicted = sg::einsum("ij,j", {sg::Tensor::from(problem.design, {rows, columns}), b});
  const sg::Output squares = sg::reduce_sum(sg::squared_error(predicted, problem.responses));

  // Half the Hessian of the sum of squares is XᵀX, and the covariance of the estimates is s² (XᵀX)⁻¹.
  const sg::Output curvature = sg::hessian(squares, b);
  const sg::Output variance = squares / (rows - columns);
  const sg::Output standard_errors = sg::sqrt(variance * sg::diagonal(sg::inverse(curvature / 2)));
  const sg::Output step = sg::solve(curvature, sg::expand_dims(sg::gradients(squares, {b})[0], 1));
  const sg::Operation newton = sg::assign(b, b - sg::reshape(step, {columns}));

  // One step would be exact, but for rounding. The others refine it.
  sg::Session session(graph);
  session.initialize_variables();
  for (int i = 0; i < 4; ++i) session.run({}, {}, {newton});
  const std::vector<sg::Tensor> results = session.run({}, {b, standard_errors});

  fmt::print("{:>4} {:>22} {:>22}\n", "", "estimate", "standard error");
  double estimate_digits = 15;
  double error_digits = 15;
  for (std::size_t i = 0; i < columns; ++i) {
    const Certified& certified = problem.certified[i];
    const double estimate = results[0].values<double>()[i];
    const double error = results[1].values<double>()[i];
    fmt::print("  B{} {:22.14g} {:22.14g}\n", certified.number, estimate, error);
    estimate_digits = std::min(estimate_digits, digits_in_common(estimate, certified.estimate));
    error_digits = std::min(error_digits, digits_in_common(error, certified.standard_error));
  }
  fmt::print("{}: the estimates match the certified ones to {:.1f} digits, and their errors to {:.1f}\n\n",
             path.stem().string(), estimate_digits, error_digits);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::filesystem::path folder = "/usr/share/gretl/data/nist";
  std::vector<std::filesystem::path> paths(argv + 1, argv + argc);
  if (paths.empty()) paths = {folder / "Norris.dat", folder / "Longley.dat"};
  for (const std::filesystem::path& path : paths) fit(path);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
