// The ops that move elements: padding, depth to space, and gathers and scatters along an axis.
#include "support/evaluation.hpp"
#include "support/row_loop.hpp"

namespace symgrad::test {
namespace {

TEST_CASE_METHOD(Evaluation, "pad_with continues its pattern past the length of the axis") {
  dtype = GENERATE(DType::float32, DType::int32);
  const Output x = value({1, 2, 3});
  check(pad_with(x, {{5, 2}}, PadMode::reflect), {2, 1, 2, 3, 2, 1, 2, 3, 2, 1});
  check(pad_with(x, {{4, 2}}, PadMode::symmetric), {3, 3, 2, 1, 1, 2, 3, 3, 2});
  check(pad_with(x, {{2, 1}}, PadMode::edge), {1, 1, 1, 2, 3, 3});
  check(pad_with(x, {{4, 1}}, PadMode::circular), {3, 1, 2, 3, 1, 2, 3, 1});
  check(pad_with(value({7}), {{1, 2}}, PadMode::reflect), {7, 7, 7, 7});
  check(pad_with(value({1, 2, 3, 4}, {2, 2}), {{0, 1}, {1, 0}}, PadMode::reflect), {2, 1, 2, 4, 3, 4, 2, 1, 2});
}

TEST_CASE_METHOD(Evaluation, "pad_with takes fed paddings, sums its gradient, and refuses bad paddings") {
  const Output x = graph.placeholder<float>("x", {any});
  const Output paddings = graph.placeholder<int>("paddings", {1, 2});
  const Output y = pad_with(x, paddings, PadMode::reflect);
  const Output dx = slope(y, x);
  Session session(graph);
  check_close(session.run({{x, {1, 2, 3}}, {paddings, {2, 1}}}, {dx})[0], {1, 3, 2});
  CHECK_ERROR(session.run({{x, {1, 2, 3}}, {paddings, {2, -1}}}, {y}), InvalidArgument, "must not be negative");
  CHECK_ERROR(pad_with(x, {{1, 1}, {1, 1}}, PadMode::edge), InvalidArgument, "each axis", this_line());
  CHECK_ERROR(pad_with(value({}), {{1, 0}}, PadMode::circular), InvalidArgument, "axis 0 is empty");
}

TEST_CASE_METHOD(Evaluation, "depth_to_space has both orders, and space_to_depth undoes it") {
  const Output x = value({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, {1, 1, 2, 8});
  CHECK(depth_to_space(x, 2).shape() == Shape{1, 2, 4, 2});
  check(depth_to_space(x, 2), {0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15});
  check(depth_to_space(x, 2, DepthOrder::channels_first), {0, 4, 1, 5, 8, 12, 9, 13, 2, 6, 3, 7, 10, 14, 11, 15});
  for (const DepthOrder order : {DepthOrder::blocks_first, DepthOrder::channels_first})
    check(space_to_depth(depth_to_space(x, 2, order), 2, order), run(x));
  CHECK(depth_to_space(expand_dims(x, 1), 2).shape() == Shape{1, 2, 2, 4, 1});
  CHECK_ERROR(depth_to_space(x, 3), InvalidArgument, "axis 3", "no multiple of 9", this_line());
  CHECK_ERROR(space_to_depth(x, 2), InvalidArgument, "axis 1", "no multiple of 2");
  CHECK_ERROR(space_to_depth(x, 0), InvalidArgument, "a block of 0");
}

TEST_CASE_METHOD(Evaluation, "take_along_axis broadcasts, and counts negative indices from the end") {
  const Output x = value({1, 2, 3, 4, 5, 6}, {2, 3});
  check(take_along_axis(x, Tensor::from<int>({2, -3, 1, 1}, {2, 2}), -1), {3, 1, 5, 5});
  check(take_along_axis(x, Tensor::from<int>({2, 0}, {1, 2}), 1), {3, 1, 6, 4});
  check(take_along_axis(x, Tensor::from<int>({1, 0, -1}, {1, 3}), 0), {4, 2, 6});
  check(take_along_axis(x, Tensor::from<int>({1, 1}, {2, 1}), 0), {4, 5, 6, 4, 5, 6});
  check(take_along_axis(value({7, 8}, {2, 1}), Tensor::from<int>({1, 0, 1}, {1, 3}), 0), {8, 7, 8});
  check(slope(take_along_axis(x, Tensor::from<int>({1, 0, 1, 1, 0, 0}, {2, 3}), 0), x), {0, 2, 1, 2, 0, 1});
  CHECK_ERROR(run(take_along_axis(x, Tensor::from<int>({-4}, {1, 1}), 1)), InvalidArgument, "-4 is not in");
  CHECK_ERROR(take_along_axis(x, {0, 1}, 1), InvalidArgument, "the rank of", this_line());
  CHECK_ERROR(take_along_axis(x, Tensor::from<int>({0, 0}, {1, 2}), 0), InvalidArgument, "broadcast");
}

TEST_CASE_METHOD(Evaluation, "put_along_axis joins repeated places in each way") {
  using enum ScatterReduction;
  dtype = GENERATE(DType::float32, DType::int64);
  const Output x = value({1, 2, 3, 4, 5, 6}, {2, 3});
  const Output values = value({7, -2, 0, 9}, {2, 2});
  const Tensor places = Tensor::from<int>({1, -2, 0, 2}, {2, 2});
  check(put_along_axis(x, places, values, 1), {1, -2, 3, 0, 5, 9});
  check(put_along_axis(x, places, values, 1, add), {1, 7, 3, 4, 5, 15});
  check(put_along_axis(x, places, values, 1, multiply), {1, -28, 3, 0, 5, 54});
  check(put_along_axis(x, places, values, 1, max), {1, 7, 3, 4, 5, 9});
  check(put_along_axis(x, places, values, 1, min), {1, -2, 3, 0, 5, 6});
  check(put_along_axis(x, Tensor::from<int>({1, 1}, {2, 1}), 10, 0, add), {1, 2, 3, 24, 25, 26});
  check(put_along_axis(x, Tensor::from<int>({1, 0, 1}, {1, 3}), 0, 0), {1, 0, 3, 0, 5, 0});
  CHECK_ERROR(run(put_along_axis(x, Tensor::from<int>({3}, {1, 1}), 0, 1)), InvalidArgument, "outside its axis");
  const auto of_row = [](const Outputs& row) { return Outputs{put_along_axis(row[0], {2, 2}, row[1], 0, max)}; };
  check(by_vmap(of_row, {x, values})[0], {1, 2, 7, 4, 5, 9});
}

TEST_CASE_METHOD(Evaluation, "a scatter's ties share its gradient, a zero factor has one, and a NaN wins") {
  const Output x = value({2, 5});
  const Output values = value({2, 2, 0, 3});
  const auto put = [&](ScatterReduction reduction) { return put_along_axis(x, {0, 0, 1, 1}, values, 0, reduction); };
  check(slope(put(ScatterReduction::replace), values), {0, 1, 0, 1});
  check(slope(put_along_axis(value(Doubles(1000)), {900, 3, 900, 4}, values, 0), values), {0, 1, 1, 1});
  check(slope(put(ScatterReduction::max), x), {1.0 / 3, 1});
  check(slope(put(ScatterReduction::max), values), {1.0 / 3, 1.0 / 3, 0, 0});
  check(slope(put(ScatterReduction::multiply), x), {4, 0});
  check(slope(put(ScatterReduction::multiply), values), {4, 4, 15, 0});
  for (const ScatterReduction reduction : {ScatterReduction::max, ScatterReduction::min})
    check(is_nan(put_along_axis(x, {0, 0}, value({not_a_number, 1}), 0, reduction)), {1, 0});
}

}  // namespace
}  // namespace symgrad::test
