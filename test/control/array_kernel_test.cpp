#include <symgrad/xtensor.hpp>

#include "fixture.hpp"

namespace symgrad::test {
namespace {

TEST_CASE_METHOD(Program, "assigning one output of an array kernel to another copies it") {
  static const OpDef op = {.name = "FourCopies",
                           .signature = "x: T -> a: T, b: T, c: T, d: T; T: float",
                           .infer =
                               [](InferContext& c) {
                                 for (int i = 0; i < c.outputs(); ++i) c.set(i, c.shape(0));
                               },
                           .prepare = array_kernel([](const auto& k) {
                             k.output(0) = 2 * k.input(0);
                             k.output(1) = k.output(0);
                             const auto first = k.output(0);
                             auto third = k.output(2);
                             third = first;
                             third += 1;
                             k.output(3) = xt::eval(k.output(2) + k.input(0));
                             k.output(3) = k.output(3);
                           })};
  check(stack(apply_op(op, {variable("x", {1, 2}, {1, 2})})), {2, 4, 2, 4, 3, 5, 4, 7});
}

TEST_CASE_METHOD(Program, "an array kernel cannot assign an output to one of another size") {
  static const OpDef op = {.name = "UnequalCopies",
                           .signature = "x: T -> a: T, b: T; T: float",
                           .infer =
                               [](InferContext& c) {
                                 c.set(0, c.shape(0));
                                 c.set(1, {1});
                               },
                           .prepare = array_kernel([](const auto& k) {
                             k.output(0) = k.input(0);
                             k.output(1) = k.output(0);
                           })};
  const Output y = apply_op(op, {variable("x", {1, 2}, {2})})[1];
  CHECK_ERROR(start().run({}, {y}), Error, "UnequalCopies");
}

}  // namespace
}  // namespace symgrad::test
