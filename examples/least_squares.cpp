// Least squares by Newton's method, with standard errors from the Hessian, on NIST's reference data for linear
// regression (https://www.itl.nist.gov/div898/strd/), which Debian's gretl-data holds.
//
//   ./run example least_squares [FILE.dat...]
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iterator>
#include <sstream>
#include <symgrad/symgrad.hpp>

#include "text_file.hpp"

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

// The words or the numbers of a line, up to the first that is not one.
template <class T>
std::vector<T> all_in(const std::string& line) {
  std::istringstream stream(line);
  return {std::istream_iterator<T>(stream), std::istream_iterator<T>()};
}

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
  std::istringstream lines(corpus::read_text(path));
  Regression problem;
  std::size_t columns = 0;  // Known from the line "Data:" on.
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    const std::vector<std::string> words = all_in<std::string>(line);
    std::istringstream fields(line);
    char letter = 0;
    Certified found;
    if (columns > 0 && line.find_first_not_of(" \t-") != std::string::npos) {
      const std::vector<double> row = all_in<double>(line + " 0");  // That 0 is read only if all before it are numbers.
      if (words.size() != columns || row.size() != columns + 1) {
        throw std::runtime_error(fmt::format("{}:{}: this line must be {} numbers, such as 1.5, with spaces between",
                                             path.string(), number, columns));
      }
      add_observation(problem, {row.begin(), row.end() - 1});
    } else if (fields >> letter >> found.number >> found.estimate >> found.standard_error && letter == 'B') {
      problem.certified.push_back(found);
    } else if (words.size() > 2 && words[0] == "Data:" && !problem.certified.empty()) {
      columns = words.size() - 1;
    }
  }
  if (problem.responses.size() <= problem.certified.size()) {
    throw std::runtime_error(fmt::format("{} is not one of NIST's files for linear regression", path.string()));
  }
  return problem;
}

// NIST certifies 15 digits.
double digits_in_common(double value, double certified) {
  const double error = std::abs(value - certified) / (certified == 0 ? 1 : std::abs(certified));
  return std::isnan(error) ? 0 : std::clamp(-std::log10(error), 0.0, 15.0);
}

void fit(const std::filesystem::path& path) {
  const Regression problem = read_regression(path);
  const std::size_t rows = problem.responses.size();
  const std::size_t columns = problem.certified.size();

  // The powers of one predictor are nearly parallel, which can leave their Hessian singular in float64. So the fit is
  // made in other coordinates, b = basis c.
  sg::Graph graph;
  const auto identity = [&](sg::Graph& g, const sg::Shape&, sg::DType dtype) { return sg::eye(g, columns, dtype); };
  const sg::Variable basis = graph.variable<double>("basis", {columns, columns}, identity);
  const sg::Variable c = graph.variable<double>("c", {columns}, sg::init::zeros());
  const sg::Output design = sg::matmul(sg::Tensor::from(problem.design, {rows, columns}), basis);
  const sg::Output squares = sg::reduce_sum(sg::squared_error(sg::einsum("ij,j", {design, c}), problem.responses));
  const sg::Output curvature = sg::hessian(squares, c);

  // Preconditions with the Hessian's Cholesky factor. Damping keeps the Hessian positive definite.
  const sg::Output factor = sg::cholesky(curvature + 1e-12 * sg::diagonal_matrix(sg::diagonal(curvature)));
  const sg::Operation whiten = sg::assign(basis, sg::transpose(sg::triangular_solve(factor, sg::transpose(basis))));
  const sg::Operation newton = sg::assign_sub(c, sg::solve(curvature, sg::gradients(squares, {c})[0]));

  // Half the Hessian of the sum of squares is XᵀX, and the covariance of the estimates is s² (XᵀX)⁻¹.
  const sg::Output covariance = squares / (rows - columns) * sg::inverse(curvature / 2);
  const sg::Output standard_errors = sg::sqrt(sg::einsum("ij,jk,ik->i", {basis, covariance, basis}));

  // One Newton step would be exact without rounding. The further steps are iterative refinement.
  sg::Session session(graph);
  session.initialize_variables();
  for (int i = 0; i < 3; ++i) session.run({}, {}, {whiten});
  for (int i = 0; i < 3; ++i) session.run({}, {}, {newton});
  const std::vector<sg::Tensor> results = session.run({}, {sg::einsum("ij,j", {basis, c}), standard_errors});

  fmt::print("{:>4} {:>22} {:>22}\n", "", "estimate", "standard error");
  double estimate_digits = 15;
  double error_digits = 15;
  for (std::size_t i = 0; i < columns; ++i) {
    const Certified& certified = problem.certified[i];
    const double estimate = results[0].values<double>()[i];
    const double error = results[1].values<double>()[i];
    fmt::print("  B{:<2}{:22.14g} {:22.14g}\n", certified.number, estimate, error);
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
  if (paths.empty()) paths = {folder / "Norris.dat", folder / "Longley.dat", folder / "Filip.dat"};
  for (const std::filesystem::path& path : paths) fit(path);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
