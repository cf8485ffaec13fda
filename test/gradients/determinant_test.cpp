#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

// By expansion along the first row, from products alone. `columns` are those that the rows from `row` on may take.
Output laplace_determinant(const Output& a, int row, const std::vector<int>& columns) {
  if (columns.size() == 1) return slice(a, {row, columns[0]});
  Outputs terms;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    std::vector<int> others = columns;
    std::erase(others, columns[i]);
    terms.push_back((i % 2 == 0 ? 1 : -1) * slice(a, {row, columns[i]}) * laplace_determinant(a, row + 1, others));
  }
  return add_n(terms);
}

TEST_CASE_METHOD(Evaluation, "the Hessian of a determinant does not suffer near a singular matrix") {
  const Doubles signs = {0, 0, 0, 1, 0, 0, -1, 0, 0, -1, 0, 0, 1, 0, 0, 0};
  const Output near = value({1, 3, 2, 6.00001}, {2, 2});
  check_unexported(hessian(determinant(near), near), signs, 1e-14);
  check_close(run_exported(hessian(determinant(near), near)), signs, 0, 1e-6);
  for (const Output& singular : {value({1, 3, 2, 6}, {2, 2}), value({0, 0, 0, 0}, {2, 2})})
    check_unexported(hessian(determinant(singular), singular), signs, 1e-14);
}

TEST_CASE_METHOD(Evaluation, "the gradient of a determinant is the cofactors, in a batch of any ranks and scales") {
  const Output batch = value({1, 2, 2, 4, 0, 0, 0, 0, 0, 5, 0, 0, 1, 2, 3, 4}, {2, 2, 2, 2});
  check_unexported(slope(determinant(batch), batch), {4, -2, -2, 1, 0, 0, 0, 0, 0, 0, -5, 0, 4, -3, -2, 1});
  const Output one = value({0}, {1, 1});
  check_unexported(slope(determinant(one), one), {1});
  dtype = DType::float64;
  const Output huge = value({1e200, 0, 0, 1e200}, {2, 2});
  check_unexported(slope(determinant(huge), huge), {1e200, 0, 0, 1e200});
  const Output bad = value({1, not_a_number, 0, 0}, {2, 2});
  CHECK(std::isnan(run(slope(determinant(bad), bad))[2]));
}

TEST_CASE_METHOD(Evaluation, "a determinant has derivatives of every order at every rank") {
  dtype = DType::float64;
  const int rank = GENERATE(0, 1, 2, 3, 4);
  std::mt19937 random(rank);
  const auto integers = [&](const Shape& shape) {
    return value(doubles(random_tensor(random, DType::int32, shape, -4, 4)), shape);
  };
  const Output a = value(run(matmul(integers({4, rank}), integers({rank, 4}))), {4, 4});
  Output ours = determinant(a);
  Output expected = laplace_determinant(a, 0, {0, 1, 2, 3});
  for (int order = 1; order <= 4; ++order) {
    INFO("rank " << rank << ", order " << order);
    ours = slope(ours, a);
    expected = slope(expected, a);
    check_unexported(ours, run(expected), 1e-9);
    const Output direction = integers({4, 4});
    ours *= direction;
    expected *= direction;
  }
}

TEST_CASE_METHOD(Evaluation, "the cofactors of a large singular matrix are its minors") {
  dtype = DType::float64;
  constexpr int order = 40;
  std::mt19937 random(1);
  Doubles elements = doubles(random_tensor(random, dtype, {order, order}));
  std::fill_n(elements.begin(), order, 0);
  const Output a = value(elements, {order, order});
  const Output minor = determinant(slice(a, {Slice{1}, Slice{1}}));
  check_close(run(slice(slope(determinant(a), a), {0, 0})), run(minor), 1e-10);
}

TEST_CASE_METHOD(Evaluation, "a singular matrix that is left out does not stop the gradient of a log-determinant") {
  const Output batch = value({1, 2, 2, 4, 2, 0, 0, 4}, {2, 2, 2});
  const auto [sign, log_abs] = log_determinant(batch);
  check(slope(where(equal(sign, 0), 0, log_abs), batch), {0, 0, 0, 0, 0.5, 0, 0, 0.25});
  CHECK_ERROR(run(slope(log_abs, batch)), InvalidArgument, "not invertible");
}

}  // namespace
}  // namespace symgrad::test
