// The problems that problems.py gives to JAX.
#include "problems.hpp"

namespace derivatives {
namespace {

using sg::Output;
using sg::Outputs;
using sg::Slice;

Output identity_like(const Output& x) { return sg::eye(x.graph(), x.shape()[0], x.dtype()); }

// The value, then the gradients for the first `count` inputs.
std::function<Outputs(const Outputs&)> with_gradient(Output (*function)(const Outputs&), int count) {
  return [=](const Outputs& in) {
    Outputs results = {function(in)};
    for (const sg::Gradient& gradient : sg::gradients(results[0], Outputs(in.begin(), in.begin() + count))) {
      results.push_back(gradient);
    }
    return results;
  };
}

Output gmm(const Outputs& in) {
  const Output &alpha = in[0], &mu = in[1], &q = in[2], &lower = in[3], &x = in[4];
  const Output place = sg::range(0, sg::dim(x, 1));
  const Output strict = sg::where(sg::expand_dims(place, 1) > place, lower, 0);
  const Output centred = sg::expand_dims(x, 1) - mu;
  const Output z = sg::exp(q) * centred + sg::einsum("kij,nkj->nki", {strict, centred});
  const Output terms = alpha + sg::reduce_sum(q, {.axes = {1}}) - 0.5 * sg::reduce_sum(z * z, {.axes = {2}});
  const Output fit =
      sg::reduce_sum(sg::reduce_logsumexp(terms, {.axes = {1}})) - x.shape()[0] * sg::reduce_logsumexp(alpha);
  return fit - 0.5 * (sg::reduce_sum(sg::exp(2 * q)) + sg::reduce_sum(strict * strict));
}

// z holds a camera (rotation vector, centre, focal length, principal point, two distortions), a point and a weight.
Output reprojection(const Output& z, const Output& feature) {
  const Output p = z[Slice{11, 14}] - z[Slice{3, 6}];
  const Output angle = sg::sqrt(sg::dot(z[Slice{0, 3}], z[Slice{0, 3}]));
  const Output axis = z[Slice{0, 3}] / angle;
  const Output cos = sg::cos(angle);
  const Output turned = p * cos + sg::cross(axis, p) * sg::sin(angle) + axis * sg::dot(axis, p) * (1 - cos);
  const Output flat = turned[Slice{0, 2}] / turned[2];
  const Output r2 = sg::dot(flat, flat);
  return z[14] * (flat * (1 + z[9] * r2 + z[10] * r2 * r2) * z[6] + z[Slice{7, 9}] - feature);
}

Outputs bundle(const Outputs& in) {
  const Output &cameras = in[0], &points = in[1], &weights = in[2], &features = in[3];
  const Output z = sg::concat({sg::gather(cameras, in[4]), sg::gather(points, in[5]), sg::expand_dims(weights, 1)}, 1);
  const auto slopes = [](const Outputs& row) { return Outputs{sg::jacobian(reprojection(row[0], row[1]), row[0])}; };
  return sg::vmap(slopes, {z, features});
}

Output ode(const Outputs& in) {
  const Output& x = in[0];
  const double h = 0.02;
  const auto slope = [&](const Output& y) { return x * sg::concat({std::vector{1.0}, y[Slice{0, -1}]}, 0); };
  const auto step = [&](const Outputs& carry, const Output& /*index*/) {
    const Output& y = carry[0];
    const Output a = slope(y);
    const Output b = slope(y + h / 2 * a);
    const Output c = slope(y + h / 2 * b);
    return sg::ScanResult{.carry = {y + h / 6 * (a + 2 * b + 2 * c + slope(y + h * c))}};
  };
  return sg::reduce_sum(sg::scan_steps(step, {sg::ones_like(x)}, 100).carry[0]);
}

Output kalman(const Outputs& in) {
  const Output &f = in[0], &h = in[1], &log_q = in[2], &log_r = in[3], &ys = in[4];
  const auto step = [&](const Outputs& carry, const Outputs& y) {
    const Output mean = sg::matmul(f, carry[0]);
    const Output p = sg::matmul(sg::matmul(f, carry[1]), sg::transpose(f)) + sg::diagonal_matrix(sg::exp(log_q));
    const Output root =
        sg::cholesky(sg::matmul(sg::matmul(h, p), sg::transpose(h)) + sg::diagonal_matrix(sg::exp(log_r)));
    const Output w = sg::triangular_solve(root, sg::matmul(h, p));
    const Output u = sg::triangular_solve(root, y[0] - sg::matmul(h, mean));
    return sg::ScanResult{.carry = {mean + sg::matmul(u, w), p - sg::matmul(sg::transpose(w), w),
                                    carry[2] - sg::dot(0.5 * u, u) - sg::reduce_sum(sg::log(sg::diagonal(root)))}};
  };
  return sg::scan(step, {sg::zeros_like(log_q), identity_like(f), 0.0}, {ys}).carry[2];
}

Output garch(const Outputs& in) {
  const Output &p = in[0], &ys = in[1];
  const auto step = [&](const Outputs& carry, const Outputs& row) {
    const Output &v = carry[0], &total = carry[1], &y = row[0];
    return sg::ScanResult{.carry = {p[0] + p[1] * y * y + p[2] * v, total + sg::log(v) + y * y / v}};
  };
  return sg::scan(step, {1.0, 0.0}, {ys}).carry[1];
}

Output sweep(const Outputs& in) {
  const Output &a = in[0], &x = in[1];
  const auto step = [&](const Outputs& carry, const Outputs& index) {
    const Output &u = carry[0], &i = index[0];
    return sg::ScanResult{.carry = {sg::scatter_update(u, sg::expand_dims(i, 0), a[i] * (u[i - 1] + u[i + 1]))}};
  };
  return sg::reduce_sum(sg::square(sg::scan(step, {x}, {sg::range(1, sg::dim(x, 0) - 1)}).carry[0]));
}

Output gp(const Outputs& in) {
  const Output h = sg::exp(in[0]);
  const Output x = in[1] / h[Slice{0, 3}];
  const Output s = sg::reduce_sum(x * x, {.axes = {1}});
  const Output kernel = sg::exp(sg::matmul(x, sg::transpose(x)) - 0.5 * (sg::expand_dims(s, 1) + s));
  const Output root = sg::cholesky(h[3] * kernel + h[4] * identity_like(x));
  const Output a = sg::triangular_solve(root, in[2]);
  return sg::dot(0.5 * a, a) + sg::reduce_sum(sg::log(sg::diagonal(root)));
}

Output posterior(const Outputs& in) {
  const Output &theta = in[0], &x = in[1], &y = in[2], &group = in[3];
  const Output nu = 2 + sg::exp(theta[3]);
  const Output effects = theta[0] + sg::exp(theta[1]) * theta[Slice{9}];
  const Output eta = sg::gather(effects, group) + sg::matmul(x, theta[Slice{4, 9}]);
  const Output z = (y - eta) * sg::exp(-theta[2]);
  const Output student = sg::lgamma((nu + 1) / 2) - sg::lgamma(nu / 2) - 0.5 * sg::log(nu) - theta[2] -
                         (nu + 1) / 2 * sg::log1p(z * z / nu);
  return sg::reduce_sum(student) + sg::reduce_sum(sg::log(sg::erfc(-eta))) +
         sg::reduce_sum(sg::lgamma(3 + sg::exp(0.1 * eta))) - sg::dot(0.5 * theta, theta);
}

Output logistic(const Output& w, const Output& x, const Output& y) {
  return sg::reduce_sum(sg::softplus(sg::matmul(x, w)) - y * sg::matmul(x, w));
}

Outputs scores(const Outputs& in) {
  const auto loss = [&](const Outputs& example) { return logistic(in[0], example[0], example[1]); };
  return sg::per_example_gradients(loss, {in[1], in[2]}, {in[0]});
}

Outputs hessian(const Outputs& in) { return {sg::hessian(logistic(in[0], in[1], in[2]), in[0])}; }

Outputs response(const Outputs& in) {
  const Output &p = in[0], &a = in[1];
  return {sg::jacobian(sg::solve(a + sg::diagonal_matrix(sg::exp(p)), sg::sin(p)), p)};
}

}  // namespace

Problems array_problems() {
  return {
      {"gmm", {{"alpha", "mu", "q", "lower", "x"}, with_gradient(gmm, 4)}},
      {"bundle", {{"cameras", "points", "weights", "features", "camera_of", "point_of"}, bundle}},
      {"ode", {{"x"}, with_gradient(ode, 1)}},
      {"kalman", {{"f", "h", "log_q", "log_r", "ys"}, with_gradient(kalman, 4)}},
      {"garch", {{"p", "ys"}, with_gradient(garch, 1)}},
      {"sweep", {{"a", "x"}, with_gradient(sweep, 2)}},
      {"gp", {{"log_h", "x", "y"}, with_gradient(gp, 1)}},
      {"posterior", {{"theta", "x", "y", "group"}, with_gradient(posterior, 1)}},
      {"scores", {{"w", "x", "y"}, scores}},
      {"hessian", {{"w", "x", "y"}, hessian}},
      {"response", {{"p", "a"}, response}},
  };
}

}  // namespace derivatives
