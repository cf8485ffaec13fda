#include "fixture.hpp"

namespace symgrad::test {
namespace {

struct FedConstants : Program {
  Tensor run(const std::vector<Feed>& feeds, const Output& value) const { return start().run(feeds, {value})[0]; }

  const Output a = scalar("a");
  const Output two = graph.constant(2);
  const Output n = two.named("two").named("n");
};

TEST_CASE_METHOD(FedConstants, "a constant extent may be fed, unless the run needs nodes that were built on it") {
  const Output y = reduce_sum(fill({n}, a));
  const Output dy = slope(y, a);
  for (const Output& target : {n, two}) {
    check(y, {12}, {{a, 3}, {target, 4}});
    check(dy, {2}, {{a, 3}, {target, 2}});
    CHECK_ERROR(run({{a, 3}, {target, 4}}, dy), InvalidArgument, target.node().name(), "make it a placeholder");
  }
  Callable call = start().prepare({n}, {dy});
  CHECK(call(2)[0].item<double>() == 2);
  CHECK_THROWS_AS(Callable(call)(3), InvalidArgument);
}

TEST_CASE_METHOD(FedConstants, "builders that copy an extent refuse a feed that would change it") {
  const Output filled = fill({n * 2}, a);
  const auto body = [](X carry, X) { return ScanResult{{carry[0] + 1}, {}}; };
  const int builder = GENERATE(0, 1, 2);
  const Output y = builder == 0 ? dim(filled, 0) : builder == 1 ? shape_of(filled) : scan(body, {a}, {filled}).carry[0];
  CHECK_ERROR(run({{a, 1}, {n, 3}}, y), InvalidArgument, "\"n\"", "the shape of");
}

TEST_CASE_METHOD(FedConstants, "marks count only for the axes that were read, and for the nodes that made them") {
  const Output x = fill({n, 3}, a);
  slope(reduce_sum(x), a);
  while_loop([&](X c) { return c[0] < cast<double>(n) + cast<double>(two); }, [](X c) { return Outputs{c[0] + 1}; },
             {a});
  while_loop([&](X c) { return c[0] < two; }, [](X c) { return Outputs{c[0] + 1}; }, {n});
  check(reduce_sum(x) / cast<double>(dim(x, 1)), {4}, {{a, 1}, {two, 4}});

  const Output limit = graph.constant(2.0);
  const Output y = vector("y");
  check(zeros_like(range(0, limit) + y), {0, 0, 0}, {{limit, 3}, {y, {1, 2, 3}}});
}

TEST_CASE_METHOD(FedConstants, "a gradient refuses a fed value that broadcasts where the graph's would not") {
  const Output x = vector("x");
  const Output h = relu(x);
  const Output y = reduce_sum(x + h);
  const Output dh = slope(y, h);
  check(dh, {1, 1}, {{x, {1, 2}}, {h, {3, 4}}});
  check(y, {9}, {{x, {1, 2}}, {h, {3}}});
  CHECK_ERROR(run({{x, {1, 2}}, {h, {3}}}, dh), InvalidArgument, "built for equal extents");
  const Output rows = dim(x, 0);
  CHECK_THROWS_AS(run({{x, {1}}, {a, 0}, {rows, 4}}, slope(x + fill({rows}, a), x)), InvalidArgument);
}

TEST_CASE_METHOD(FedConstants, "a fed bound on a sparse gradient is checked as a placeholder is") {
  const Variable table = variable("table", {1, 2, 3}, {3});
  const Output low = graph.constant(-1.0);
  const auto pairs = clip_by_value(Adam().compute_gradients(reduce_sum(gather(table, {1}))), low, 1);
  check(pairs[0].gradient.dense(), {0, 1, 0}, {{low, -2}});
  CHECK_THROWS_AS(run({{low, 0.5}}, pairs[0].gradient.dense()), InvalidArgument);
}

TEST_CASE_METHOD(FedConstants, "a gradient refuses other axes than it was built for") {
  const Output x = graph.placeholder<double>("x", {2, 2});
  const Output sums = reduce_sum(x, {.axes = {0}});
  const Output dx = slope(sums * Tensor::from(Doubles{1, 2}), x);
  CHECK_THROWS_AS(run({{x, {1, 2, 3, 4}}, {sums.node().inputs()[1], {1}}}, dx), InvalidArgument);
}

TEST_CASE_METHOD(FedConstants, "a constant that no shape was built on is fed like a placeholder") {
  const Output x = graph.placeholder<double>("x", {4});
  const Output factor = graph.constant(5.0);
  const Output y = reduce_sum(block(x, {n}, {2})) * factor + gather(x, n) * cast<double>(n);
  check(slope(y, x), {0, 8, 7, 0}, {{x, {1, 2, 3, 4}}, {n, 1}, {factor, 7}});
}

TEST_CASE_METHOD(FedConstants, "a loop or a branch refuses a feed for a constant that it has copied") {
  const auto power = [&](const Output& bound) {
    return while_loop([&](X c) { return c[0] < bound; }, [&](X c) { return Outputs{c[0] + 1, c[1] * a}; }, {0, a})[1];
  };
  check(slope(power(n), a), {32}, {{a, 2}, {n, 3}});
  const Output bound = graph.constant(2);
  const Output y = power(bound);
  check(y, {8}, {{a, 2}, {bound, 2}});
  CHECK_ERROR(run({{a, 2}, {bound, 3}}, y), InvalidArgument, "built on its value");
  const Output flag = graph.constant(true);
  const Output chosen = cond(a > 0, [&] { return Outputs{where(flag, a, -a)}; }, [&] { return Outputs{a}; })[0];
  CHECK_THROWS_AS(run({{a, 2}, {flag, false}}, chosen), InvalidArgument);
}

TEST_CASE_METHOD(FedConstants, "a constant training flag or dropout rate is obeyed or refused") {
  const Output x = fill({400}, a);
  const bool training = GENERATE(false, true);
  const Output flag = graph.constant(training);
  CHECK_THROWS_AS(run({{a, 1}, {flag, !training}}, layers::Dropout(0.5)(x, flag)), InvalidArgument);
  const Output none = graph.constant(0.0);
  CHECK_THROWS_AS(run({{a, 1}, {none, 0.5}}, dropout(x, none)), InvalidArgument);
  const Output half = graph.constant(0.5);
  const Output largest = reduce_max(dropout(x, half));
  check(largest, {4}, {{a, 1}, {half, 0.75}});
  CHECK_ERROR(run({{a, 1}, {half, 1.5}}, largest), InvalidArgument, "[0, 1)");
}

}  // namespace
}  // namespace symgrad::test
