#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

TEST_CASE_METHOD(Evaluation, "argmax and argmin pass over NaN, even for an infinite element") {
  dtype = GENERATE(DType::float32, DType::float64);
  const int length = GENERATE(3, 40);
  // Only NaN; then an infinity after a NaN; two of them; and a number after one.
  Doubles rows(4 * length, not_a_number);
  rows[length + 1] = rows[2 * length + 1] = rows[3 * length - 1] = rows[3 * length] = -inf;
  rows.back() = -5;
  const Output x = value(rows, {4, length});
  const Doubles places = {0, 1, 1, length - 1.0};
  check(argmax(x, 1), places);
  check(argmin(-x, 1), places);
  check(argmax(transpose(x, {1, 0}), 0), places);
  check(argmin(transpose(-x, {1, 0}), 0), places);
}

TEST_CASE_METHOD(Evaluation, "top_k puts a NaN of either sign first, and -inf last") {
  check(top_k(value({-inf, -not_a_number, 1, inf, not_a_number}), 5).indices, {1, 4, 3, 2, 0});
}

}  // namespace
}  // namespace symgrad::test
