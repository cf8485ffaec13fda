// symgrad_bench_sweep times single ops with their gradients, for sweep.py. Each line of input is a case:
//
//     OP DTYPE SECONDS PARAMETERS SHAPE...       for example:  sum float32 0.1 0,2 64,33,100
//
// Each line of output is the median microseconds of a call, and the sum of the squares of all results.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <set>
#include <sstream>
#include <symgrad/symgrad.hpp>

namespace {

namespace sg = symgrad;
using sg::Output;
using sg::Outputs;
using Ints = std::vector<int>;

sg::ConvolutionOptions convolution(const Ints& p) {
  return {.strides = {p[0], p[0]}, .padding = p[1] != 0 ? sg::Padding::same : sg::Padding::valid};
}

sg::PoolOptions pool(const Ints& p) { return {.size = {p[0], p[0]}, .strides = {{p[1], p[1]}}}; }

Output even_knots(const Output& like, int count) {
  return 0.5 + sg::cast(sg::range(sg::Graph(like.graph()).constant(0), count), like.dtype()) / (count - 1);
}

Output both_qr_factors(const Output& a) {
  const auto [q, r] = sg::qr(a);
  return sg::concat({q, sg::matrix_transpose(r)}, -2);
}

// Functions of a matrix through its decomposition, which do not depend on the signs of the vectors.
Output through_eigh(const Output& a) {
  const auto [values, vectors] = sg::eigh(a);
  return sg::matmul(vectors * sg::expand_dims(sg::tanh(values), -2), vectors, {.transpose_b = true});
}

Output through_svd(const Output& a) {
  const auto [u, s, v] = sg::svd(a);
  return sg::matmul(u * sg::expand_dims(sg::tanh(s), -2), v, {.transpose_b = true});
}

using Build = Output (*)(const Outputs& x, const Ints& p);
#define OP(name, expression) \
  {name, []([[maybe_unused]] const Outputs& x, [[maybe_unused]] const Ints& p) { return expression; }}

const std::map<std::string, Build> ops = {
    OP("matmul", sg::matmul(x[0], x[1], {p[0] != 0, p[1] != 0})),
    OP("cholesky", sg::cholesky(x[0])),
    OP("solve", sg::solve(x[0], x[1])),
    OP("triangular_solve", sg::triangular_solve(x[0], x[1], {.lower = p[0] != 0})),
    OP("cholesky_solve", sg::cholesky_solve(x[0], x[1])),
    OP("inverse", sg::inverse(x[0])),
    OP("log_determinant", sg::log_determinant(x[0]).log_abs),
    OP("qr", both_qr_factors(x[0])),
    OP("eigh", through_eigh(x[0])),
    OP("eigenvalues", sg::eigh(x[0]).values),
    OP("svd", through_svd(x[0])),
    OP("singular_values", sg::svd(x[0]).s),
    OP("matrix_exp", sg::matrix_exp(x[0])),
    OP("least_squares", sg::least_squares(x[0], x[1])),
    OP("conv", sg::conv2d(x[0], x[1], convolution(p))),
    OP("depthwise", sg::depthwise_conv2d(x[0], x[1], convolution(p))),
    OP("conv1d", sg::conv1d(x[0], x[1], {.strides = {p[0]}, .dilations = {p[1]}})),
    OP("conv3d", sg::conv3d(x[0], x[1], {.padding = sg::Padding::same})),
    OP("conv_transpose", sg::conv2d_transpose(x[0], x[1], {.strides = {p[0], p[0]}})),
    OP("max_pool", sg::max_pool(x[0], pool(p))),
    OP("avg_pool", sg::avg_pool(x[0], pool(p))),
    OP("upsample", sg::resize_by(x[0], {static_cast<double>(p[0])},
                                 {p[1] != 0 ? sg::ResizeMethod::linear : sg::ResizeMethod::nearest})),
    OP("batch_norm", sg::batch_norm(x[0], x[1], x[2])),
    OP("sum", sg::reduce_sum(x[0], {.axes = p})),
    OP("max", sg::reduce_max(x[0], {.axes = p})),
    OP("logsumexp", sg::reduce_logsumexp(x[0], {.axes = p})),
    OP("cumsum", sg::cumsum(x[0], p[0])),
    OP("sort", sg::sort(x[0], p[0])),
    OP("searchsorted", x[0] * sg::cast(sg::searchsorted(even_knots(x[0], p[0]), x[0]), x[0].dtype())),
    OP("interp", sg::interp(x[0], even_knots(x[0], p[0]), x[1])),
    OP("transpose", sg::transpose(x[0], p)),
    OP("concat", sg::concat(x, p[0])),
    OP("every_nth", sg::slice(x[0], {sg::ellipsis, sg::Slice{.step = p[0]}})),
    OP("add", x[0] + x[1]),
    OP("mul", x[0] * x[1]),
    OP("div", x[0] / x[1]),
    OP("exp", sg::exp(x[0])),
    OP("log", sg::log(x[0])),
    OP("sin", sg::sin(x[0])),
    OP("tanh", sg::tanh(x[0])),
    OP("sigmoid", sg::sigmoid(x[0])),
    OP("gelu", sg::gelu_erf(x[0])),
    OP("hard_swish", sg::hard_swish(x[0])),
    OP("erf", sg::erf(x[0])),
    OP("erfc", sg::erfc(x[0])),
    OP("ndtr", sg::ndtr(x[0])),
    OP("log_ndtr", sg::log_ndtr(x[0])),
    OP("lgamma", sg::lgamma(x[0])),
    OP("digamma", sg::digamma(x[0])),
    OP("log2", sg::log2(x[0])),
    OP("log10", sg::log10(x[0])),
    OP("log_sigmoid", sg::log_sigmoid(x[0])),
    OP("bessel_i0e", sg::bessel_i0e(x[0])),
    OP("bessel_i1e", sg::bessel_i1e(x[0])),
    OP("erfinv", sg::erfinv(x[0] - 0.75)),
    OP("ndtri", sg::ndtri(x[0] / 2)),
    OP("hypot", sg::hypot(x[0], x[1])),
    OP("logaddexp", sg::logaddexp(x[0], x[1])),
    OP("igamma", sg::igamma(p[0] / 2.0, p[1] * x[0])),
    OP("igammac", sg::igammac(p[0] / 2.0, p[1] * x[0])),
    OP("softmax", sg::softmax(x[0])),
    OP("layer_norm", sg::layer_norm(x[0], x[1], x[2])),
    OP("attention", sg::attention(x[0], x[1], x[2], {.causal = p[0] != 0})),
};

Ints parse_list(const std::string& text) {
  Ints numbers;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream, item, ',');) numbers.push_back(std::stoi(item));
  return numbers;
}

// The same numbers as sweep.py makes: in [0.5, 1.5), and distinct between neighbours.
template <class T>
sg::Tensor filled(const sg::Shape& shape) {
  std::vector<T> values(shape.elements());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = T(0.5) + static_cast<T>(i * 40503 % 65536) / 65536;
  return sg::Tensor::from(values, shape);
}

// As in sweep.py: far from singular and, if it is square, symmetric.
template <class T>
sg::Tensor regular(const sg::Shape& shape) {
  const sg::Tensor plain = filled<T>(shape);
  const std::int64_t rows = shape[-2];
  const std::int64_t columns = shape[-1];
  std::vector<T> values;
  for (std::int64_t i = 0; i < shape.elements(); ++i) {
    const std::int64_t row = i / columns % rows;
    const std::int64_t column = i % columns;
    const std::int64_t place = rows == columns && column > row ? i + (column - row) * (columns - 1) : i;
    values.push_back((plain.values<T>()[place] - 1) / static_cast<T>(rows) + (row == column ? 1 : 0));
  }
  return sg::Tensor::from(values, shape);
}

const std::set<std::string> ops_on_regular_matrices = {
    "cholesky", "solve", "triangular_solve", "cholesky_solve", "inverse", "log_determinant", "qr", "least_squares"};

// As in sweep.py: like a random matrix, whose singular values are distinct and at most about 2.
template <class T>
sg::Tensor scrambled(const sg::Shape& shape) {
  constexpr std::int64_t prime = 16'777'213;
  const double scale = 3 / std::sqrt(std::max(shape[-2], shape[-1]));
  std::vector<T> values(shape.elements());
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    const std::int64_t mixed = (i + 1) * 10'368'889 % prime;
    values[i] = static_cast<T>((static_cast<double>(mixed * mixed % prime * mixed % prime) / prime - 0.5) * scale);
  }
  return sg::Tensor::from(values, shape);
}

const std::set<std::string> ops_on_scrambled_matrices = {"eigh", "eigenvalues", "svd", "singular_values", "matrix_exp"};

template <class T>
sg::Tensor first_operand(const std::string& op, const sg::Shape& shape) {
  if (ops_on_regular_matrices.contains(op)) return regular<T>(shape);
  return ops_on_scrambled_matrices.contains(op) ? scrambled<T>(shape) : filled<T>(shape);
}

template <class T>
void run_case(const std::string& op, double seconds, const Ints& parameters, const std::vector<Ints>& shapes) {
  sg::Graph graph;
  Outputs feeds;
  std::vector<sg::Argument> arguments;
  const auto feed = [&](const sg::Shape& shape) {
    arguments.emplace_back(feeds.empty() ? first_operand<T>(op, shape) : filled<T>(shape));
    return feeds.emplace_back(graph.placeholder<T>(fmt::format("x{}", feeds.size()), shape));
  };
  for (const Ints& shape : shapes) feed(std::vector<std::int64_t>(shape.begin(), shape.end()));
  const Outputs xs = feeds;
  Outputs results = {ops.at(op)(xs, parameters)};
  const Output seed = feed(results[0].shape());
  for (const sg::Gradient& gradient : sg::gradients(results[0], xs, {.seed = seed})) results.push_back(gradient);
  sg::Callable call = sg::Session(graph).prepare(feeds, results);

  double squares = 0;
  for (const sg::Tensor& result : call.call(arguments)) {
    for (const double value : result.values<T>()) squares += value * value;
  }
  std::vector<double> times;
  for (double total = 0; total < seconds || times.size() < 3; total += times.back()) {
    const auto start = std::chrono::steady_clock::now();
    call.call(arguments);
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  std::cout << fmt::format("{} {}\n", times[times.size() / 2] * 1e6, squares) << std::flush;
}

}  // namespace

int main() {
  try {
    for (std::string line; std::getline(std::cin, line);) {
      std::istringstream words(line);
      std::string op, dtype, parameters;
      double seconds = 0;
      words >> op >> dtype >> seconds >> parameters;
      std::vector<Ints> shapes;
      for (std::string shape; words >> shape;) shapes.push_back(parse_list(shape));
      (dtype == "float64" ? run_case<double> : run_case<float>)(op, seconds, parse_list(parameters), shapes);
    }
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
