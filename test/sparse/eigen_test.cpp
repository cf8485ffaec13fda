#include <symgrad/eigen.hpp>

#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("a sparse matrix converts to Eigen's, with its extents and its zeros") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {4});
  const SparseMatrix matrix = sparse_jacobian(pad(x[Slice{0, 2}] * x[2], {{0, 1}}), x);
  const Tensor values = Session(graph).run({{x, std::vector<float>{0, 2, 3, 4}}}, {matrix.values})[0];
  const Eigen::MatrixXd expected{{3, 0, 0, 0}, {0, 3, 2, 0}, {0, 0, 0, 0}};
  const Eigen::SparseMatrix<double> converted = to_eigen(matrix, values);
  CHECK(converted.nonZeros() == 4);
  REQUIRE(std::pair(converted.rows(), converted.cols()) == std::pair(expected.rows(), expected.cols()));
  CHECK(Eigen::MatrixXd(converted) == expected);
  CHECK(to_eigen<float, Eigen::RowMajor>(matrix, values).coeff(1, 2) == 2);

  CHECK_ERROR(to_eigen(matrix, values.rows(0, 3)), InvalidArgument, this_line(), "4 entries", "float32[3]");
  SparseMatrix smaller = matrix;
  smaller.column_count = 2;
  CHECK_ERROR(to_eigen(smaller, values), InvalidArgument, this_line(), "outside the 3 by 2 matrix");
}

}  // namespace
}  // namespace symgrad::test
