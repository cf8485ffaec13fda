#include <symgrad/ops/op_table.hpp>

#include "ordering.hpp"
#include "support/row_loop.hpp"

namespace symgrad::test {
namespace {

TEST_CASE_METHOD(Evaluation, "searchsorted finds either side, with NaN last, in lines, batches and loops") {
  dtype = GENERATE(DType::float32, DType::float64, DType::int32, DType::int64, DType::uint8, DType::boolean);
  const int length = GENERATE(0, 1, 2, 5, 13, 100);
  const bool right = GENERATE(false, true);
  CAPTURE(to_string(dtype), length, right);
  constexpr int count = 42;
  std::mt19937 random(length);
  Doubles lines = awkward_values(random, dtype, 2 * static_cast<std::size_t>(length));
  const Doubles values = awkward_values(random, dtype, 2 * std::size_t{count});
  Doubles expected;
  for (int line = 0; line < 2; ++line) {
    const std::span<double> own = std::span(lines).subspan(line * length, length);
    std::ranges::sort(own, comes_before);
    for (const double sought : std::span(values).subspan(line * count, count)) {
      const auto ties = std::ranges::equal_range(own, sought, comes_before);
      expected.push_back(static_cast<double>((right ? ties.end() : ties.begin()) - own.begin()));
    }
  }
  const Output sorted = value(lines, {2, length});
  const Output x = value(values, {2, count / 2, 2});
  for (const Doubles& got : in_every_way(searchsorted(sorted, x, {.right = right}))) CHECK(got == expected);

  expected.resize(count);
  const auto in_first = [&](const Outputs& row) { return Outputs{searchsorted(sorted[0], row[0], {.right = right})}; };
  CHECK(run(in_first({x[0]})[0]) == expected);
  CHECK(run(by_loop(in_first, {x[0]})[0]) == expected);
  CHECK(run(by_vmap(in_first, {reshape(x[0], {-1})})[0]) == expected);
}

TEST_CASE_METHOD(Evaluation, "searchsorted takes numbers and vectors as operands, and tells large integers apart") {
  check(searchsorted(value({1, 2, 2, 3}), 2), {1});
  check(searchsorted({1, 2, 2, 3}, value({2}, {}), {.right = true}), {3});
  constexpr std::int64_t large = std::numeric_limits<std::int64_t>::max() - 2;
  const Output sought = graph.variable("sought", Tensor::scalar(large + 1));
  check(searchsorted(std::vector{large, large + 1, large + 2}, sought), {1});
  check(argsort(stack({sought + 1, -sought - 2, sought})), {1, 2, 0});
}

TEST_CASE_METHOD(Evaluation, "LowerBound and UpperBound treat a NaN as TensorFlow does") {
  const Inputs operands = {value({0, 1, 1, inf}, {1, 4}), value({1, not_a_number, inf}, {1, 3})};
  check(apply_op(*detail::standard_ops().find("LowerBound"), operands)[0], {1, 0, 3});
  check(apply_op(*detail::standard_ops().find("UpperBound"), operands)[0], {3, 4, 4});
}

TEST_CASE("searchsorted refuses operands that do not fit") {
  Graph graph;
  const Output lines = graph.placeholder<float>("lines", {any, 3});
  const Output values = graph.placeholder<float>("values", {any});
  CHECK_ERROR(searchsorted(values[0], values), InvalidArgument, "rank", this_line());
  CHECK_ERROR(searchsorted(lines, 1), InvalidArgument, "rank", this_line());
  CHECK_ERROR(searchsorted(values, cast<double>(values)), InvalidArgument, "float64", this_line());
  const Output places = searchsorted(lines, values);
  CHECK_ERROR(Session(graph).run({{lines, {1, 2, 3}}, {values, {1, 2}}}, {places}), InvalidArgument, "batch extents");
}

}  // namespace
}  // namespace symgrad::test
