#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

const Initializer ones = init::constant(1);

TEST_CASE_METHOD(Evaluation, "convolution layers have groups and explicit padding") {
  const Output x = value({1, 10, 2, 20, 3, 30}, {1, 3, 2});
  const layers::Conv1D causal("causal", 2, {.size = {2}, .initializer = ones, .groups = 2, .pad_before = {1}});
  check(causal(x), {1, 10, 3, 30, 5, 50});
  CHECK(causal.variable("weight").shape() == Shape{2, 1, 2});
  const layers::Conv2D flat("flat", 2, {.size = {3, 1}, .initializer = ones, .groups = 2, .pad_after = {1, 0}});
  check(flat(reshape(x, {1, 3, 1, 2})), {6, 60, 5, 50});
  const layers::Conv3D deep("deep", 1, {.size = {2, 1, 1}, .activation = square, .initializer = ones});
  check(deep(reshape(x, {1, 3, 1, 1, 2})), {33 * 33, 55 * 55});
  CHECK_ERROR(layers::Conv1D("odd", 3, {.groups = 2})(x), InvalidArgument, this_line(), "2 groups");
  CHECK_ERROR(layers::Conv1D("long", 3, {.output_padding = {1}}), InvalidArgument, this_line(), "output_padding");
}

TEST_CASE_METHOD(Evaluation, "transposed convolution layers") {
  const Output x = value({1, 10, 2, 20}, {1, 2, 2});
  const layers::Conv1DTranspose up("up", 1, {.size = {2}, .strides = {2}, .initializer = ones, .output_padding = {1}});
  check(up(x), {11, 11, 22, 22, 0});
  const layers::Conv2DTranspose grouped("grouped", 6, {.strides = {2, 2}, .padding = Padding::same, .groups = 2});
  CHECK(grouped(reshape(x, {1, 1, 2, 2})).shape() == Shape{1, 2, 4, 6});
  CHECK(grouped.variable("weight").shape() == Shape{3, 3, 3, 2});
  CHECK(layers::Conv3DTranspose("deep", 5)(reshape(x, {1, 2, 1, 1, 2})).shape() == Shape{1, 4, 3, 3, 5});
}

}  // namespace
}  // namespace symgrad::test
