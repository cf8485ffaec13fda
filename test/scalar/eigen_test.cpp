#include <sstream>
#include <symgrad/eigen.hpp>

#include "traced.hpp"

namespace eigen_tests {

using symgrad::InvalidArgument;
using symgrad::Output;
using symgrad::Real;
using namespace symgrad::test;

template <class T, class... Matrices>
std::vector<T> elements_of(const Matrices&... matrices) {
  std::vector<T> elements;
  const auto add = [&](const Eigen::MatrixX<T>& matrix) {
    elements.insert(elements.end(), matrix.data(), matrix.data() + matrix.size());
  };
  (add(matrices), ...);
  return elements;
}

// Far from singular, with its largest elements off the diagonal.
template <class T>
Eigen::MatrixX<T> matrix_from(const std::vector<T>& x, int order) {
  Eigen::MatrixX<T> matrix(order, order);
  for (int i = 0; i < order * order; ++i) matrix(i) = x[i % x.size()] * std::sin(1 + i * i);
  for (int i = 0; i < order; ++i) matrix(i, (i + 1) % order) += order;
  return matrix;
}

const Doubles somewhere = {0.3, -0.8, 0.5, 1.1, 0.2, -0.4};

TEST_CASE("fixed vectors, arrays and maps hold Reals, and mix with doubles") {
  const auto function = []<class T>(const std::vector<T>& x) {
    const Eigen::Map<const Eigen::Vector3<T>> a(x.data());
    const Eigen::Vector3<T> b(x[3], x[4], 2);
    const Eigen::Vector3d fixed(1, -2, 0.5);
    Eigen::Matrix3<T> m = a * b.transpose() + 2 * Eigen::Matrix3<T>::Identity();
    m.col(0) += 0.5 * b;
    m *= x[5];
    const Eigen::Array3<T> p = a.array();
    const T inner = a.transpose() * b;
    Eigen::VectorX<T> scalars(9);
    scalars << inner, a.dot(fixed), fixed.dot(b), a.norm(), m.trace(), m.determinant(), a.maxCoeff(), p.mean(),
        x[0] + a.transpose() * a;
    return elements_of<T>(scalars, a.cross(b), a.cross(fixed), (a - b).normalized(), m.inverse(), m * fixed,
                          a / 3 - fixed * x[0], (p.exp() * p.sin() + p.abs().sqrt() - p.square().log1p()).matrix(),
                          (p.pow(3) + p.sign() + p.logistic() + p.tanh().max(0.1) / 2).matrix(),
                          (p > 0.4).select(p, -2 * p).matrix(), (p <= b.array()).select(1, p).matrix(),
                          (p > 0.4 && p < 1).select(p, 0).matrix(), (p > 0.4 || p.isNaN()).select(p, 0).matrix(),
                          (p * (p > 0.4 && p.isFinite()).template cast<T>()).matrix());
  };
  check_template(function, somewhere);
}

TEST_CASE("large dynamic matrices of Reals multiply, also with doubles") {
  const auto function = []<class T>(const std::vector<T>& x) {
    const Eigen::MatrixX<T> a = matrix_from(x, 12);
    const Eigen::MatrixXd fixed = matrix_from(somewhere, 12);
    Eigen::MatrixX<T> product = a * a.transpose() / 50;
    product.noalias() -= fixed * a / 50;
    product = product * fixed / 50;
    return elements_of<T>(product, fixed * a.col(1), a.row(2) * a,
                          Eigen::VectorX<T>(a.template triangularView<Eigen::Lower>() * a.col(0)),
                          fixed * a.template triangularView<Eigen::UnitUpper>());
  };
  check_template(function, somewhere);
}

TEST_CASE("arrays of Reals compare with arrays of doubles, and their conditions negate") {
  const auto function = []<class T>(const std::vector<T>& x) {
    const Eigen::Array3<T> p(x[0], x[1], x[2]);
    const Eigen::Array3d bounds(1, -2, 0.25);
    const Eigen::Array3<T> factors(1, std::numeric_limits<T>::infinity(), 2);
    return elements_of<T>((p > bounds).select(p, 0).matrix(), (bounds >= p).select(p, 0).matrix(),
                          (!(p > 0.4)).select(p, 0).matrix(), (p * factors).isInf().select(p, 2 * p).matrix());
  };
  check_template(function, somewhere);
}

TEST_CASE("self-adjoint views and sparse matrices multiply Reals, also with doubles") {
  const auto function = []<class T>(const std::vector<T>& x) {
    const Eigen::MatrixX<T> a = matrix_from(x, 3);
    const Eigen::MatrixXd fixed = matrix_from(somewhere, 3);
    const Eigen::SparseMatrix<double> sparse = fixed.sparseView();
    const Eigen::SparseMatrix<T> scaled = sparse.cast<T>() * x[0];
    return elements_of<T>(fixed.selfadjointView<Eigen::Lower>() * a.col(0),
                          fixed * a.template selfadjointView<Eigen::Upper>(), sparse * a, scaled * a.col(1));
  };
  check_template(function, somewhere);
}

TEST_CASE("matrices of Reals solve, factorise and invert") {
  const auto function = []<class T>(const std::vector<T>& x) {
    const Eigen::MatrixX<T> a = matrix_from(x, 5);
    const Eigen::MatrixX<T> positive = a * a.transpose();
    const Eigen::VectorX<T> b = a.col(0);
    const Eigen::LLT<Eigen::MatrixX<T>> factors(positive);
    const Eigen::Matrix4<T> small = positive.template topLeftCorner<4, 4>();
    return elements_of<T>(positive.template triangularView<Eigen::Lower>().solve(b), factors.solve(a),
                          factors.matrixLLT().diagonal(), a.inverse(), b * (a.determinant() / 3000), small.inverse());
  };
  check_template(function, somewhere);
}

TEST_CASE("a triangular solve has a slope for a right side that happens to be zero") {
  const Traced t(2);
  Eigen::MatrixX<Real> lower(2, 2);
  lower << 2, 0, 1, 4;
  const Eigen::VectorX<Real> b = Eigen::Map<const Eigen::VectorX<Real>>(t.x.data(), 2);
  const Eigen::VectorX<Real> solution = lower.triangularView<Eigen::Lower>().solve(b);
  CHECK(t.run(symgrad::gradients(solution[1].output(t.graph), {t.input})[0], {0, 0}) == Doubles{-0.125, 0.25});
}

TEST_CASE("rotations hold Reals") {
  const auto function = []<class T>(const std::vector<T>& x) {
    const Eigen::Vector3<T> w(x[0], x[1], x[2]);
    const Eigen::Vector3<T> point(x[3], x[4], x[5]);
    const Eigen::AngleAxis<T> turn(w.norm(), w.normalized());
    const Eigen::Quaternion<T> q = Eigen::Quaternion<T>(x[3], x[4], x[5], T(1)).normalized() * turn;
    Eigen::Transform<T, 3, Eigen::Isometry> pose(q);
    pose.translate(w);
    return elements_of<T>(turn * point, q.inverse() * point, q.toRotationMatrix(), pose.inverse() * point,
                          Eigen::Quaternion<T>(turn.toRotationMatrix()).coeffs());
  };
  // Each takes a different branch of the conversion from a matrix to a quaternion.
  for (const Doubles& point : {somewhere, Doubles{-2.9, 0.4, 0.3, 1, 2, 3}, Doubles{0.4, 2.9, 0.3, 1, 2, 3},
                               Doubles{0.4, 0.3, -2.9, 1, 2, 3}}) {
    check_template(function, point);
  }
}

TEST_CASE("zero stays zero where Eigen guards against dividing by it") {
  const auto function = []<class T>(const std::vector<T>& x) {
    Eigen::Vector3<T> v(x[0], x[1], x[2]);
    const Eigen::Vector3<T> copy = v.normalized();
    v.normalize();
    return elements_of<T>(copy, v, Eigen::Quaternion<T>(x[0], x[1], x[2], x[0]).inverse().coeffs());
  };
  check_values(function, {{0, 0, 0}, {1, 2, 3}});
}

TEST_CASE("a Cholesky factor of Reals is NaN if the matrix is not positive definite") {
  const Traced t;
  Eigen::Matrix2<Real> a;
  a << t.x[0], t.x[1], t.x[1], t.x[2];
  const Output corner = a.llt().matrixLLT()(1, 1).output(t.graph);
  CHECK(t.run(corner, {1, 2, 13}) == Doubles{3});
  CHECK(std::isnan(t.run(corner, {1, 2, 1})[0]));
}

TEST_CASE("other branches in Eigen are errors that name a line of the user's") {
  const Traced t;
  const Eigen::Vector3<Real> v(t.x.data());
  CHECK_ERROR(Eigen::Rotation2D<Real>(exp(t.x[0])).smallestPositiveAngle(), InvalidArgument, this_line(), "Eigen/src/",
              "where");
  CHECK(v.norm().output(t.graph).node().location().file == std::string(symgrad::Location::here().file));
}

TEST_CASE("a matrix of Reals prints") {
  std::ostringstream stream;
  stream << Eigen::RowVector2<Real>(1, 2.5);
  CHECK(stream.str() == "  1 2.5");
}

}  // namespace eigen_tests
