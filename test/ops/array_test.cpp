// What the conformance corpus does not reach: the functions that users call, uint8, and writes to variables.
#include <symgrad/ops/op_table.hpp>

#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

struct Arrays {
  Graph graph;
  Session session{graph};

  Output counting(const Shape& shape, DType dtype = DType::float32) {
    return cast(reshape(range(Input(0).output_in(graph), shape.elements()), shape), dtype);
  }
  std::string text(const Output& value) { return to_string(session.run({}, {value})[0]); }
  Doubles flat(const Output& value) { return doubles(session.run({}, {value})[0]); }
};

TEST_CASE_METHOD(Arrays, "slicing follows NumPy") {
  const Output x = counting({3, 4});
  CHECK(flat(slice(x, {-1})) == Doubles{8, 9, 10, 11});
  CHECK(flat(slice(x, {Slice{1}, Slice{.step = -2}})) == Doubles{7, 5, 11, 9});
  CHECK(flat(slice(x, {ellipsis, 2})) == Doubles{2, 6, 10});
  CHECK(flat(slice(x, {Slice{-100, 100, 2}, Slice{2, 0, -1}})) == Doubles{2, 1, 10, 9});
  CHECK(slice(x, {new_axis, Slice{2, 1}, ellipsis, new_axis}).shape() == Shape{1, 0, 4, 1});
  const Output at = graph.placeholder<int>("at", {});
  CHECK(doubles(session.run({{at, -2}}, {slice(x, {at, Slice{at}})})[0]) == Doubles{6, 7});
  CHECK_ERROR(session.run({{at, 3}}, {slice(x, {at})}), InvalidArgument, "index 3", "array_test.cpp");
  CHECK_ERROR(slice(x, {0, 0, 0}), InvalidArgument, "3 subscripts");
  CHECK_ERROR(slice(x, {Slice{.step = 0}}), InvalidArgument, "step");
}

TEST_CASE_METHOD(Arrays, "ops that only move data take every dtype") {
  const DType dtype = GENERATE(DType::float64, DType::int32, DType::int64, DType::uint8, DType::boolean);
  const auto moved = [](const Output& x) {
    const Tensor places = Tensor::from<int>({1, 0}, {2, 1});
    return Outputs{pad(x, {{1, 0}, {0, 2}}),
                   tile(x, {2, 2}),
                   reverse(x, {1}),
                   band_part(x, 0, 1),
                   gather_nd(x, places),
                   scatter_nd(places, x, {3, 3}),
                   scatter_update(x, places, x),
                   dynamic_stitch({{3, 1}}, {x}),
                   concat(unstack(x, 1), 0),
                   transpose(x),
                   block(x, {0, 1}, {2, -1})};
  };
  const Outputs expected = moved(counting({2, 3}));
  const Outputs actual = moved(counting({2, 3}, dtype));
  for (std::size_t i = 0; i < actual.size(); ++i) CHECK(text(actual[i]) == text(cast(expected[i], dtype)));
}

TEST_CASE_METHOD(Arrays, "of two writes to one place, only the surviving one has a gradient") {
  const Output updates = graph.constant(Tensor::from<float>({5, 7}, {2}));
  const Output y = scatter_update(zeros_like(updates), Tensor::from<int>({1, 1}, {2, 1}), updates);
  CHECK(flat(y) == Doubles{0, 7});
  CHECK(flat(gradients(y, {updates})[0]) == Doubles{0, 1});
}

TEST_CASE_METHOD(Arrays, "two random ops are not merged, and one gives its readers the same values") {
  const Output a = random_normal(graph, {10'000});
  const Output b = random_normal(graph, {10'000});
  CHECK_THAT(flat(reduce_mean(square(a - b)))[0], WithinAbs(2, 0.15));
  CHECK(flat(reduce_max(abs(a - a))) == Doubles{0});
}

TEST_CASE_METHOD(Arrays, "random values have the moments and bounds of their distributions") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  const auto moments = [&](const Output& x) {
    return flat(stack({reduce_mean(x), reduce_mean(square(x)), reduce_min(x), reduce_max(x)}));
  };
  check_close(moments(random_uniform(graph, {100'000}, dtype)), {0.5, 1.0 / 3, 0, 1}, 0, 0.005);
  check_close(moments(truncated_normal(graph, {100'000}, dtype)), {0, 0.7737, -2, 2}, 0, 0.015);
  const Output normal = random_normal(graph, {100'000}, dtype);
  check_close(flat(stack({reduce_mean(normal), reduce_mean(square(normal)), reduce_mean(pow(normal, 4)) / 10})),
              {0, 1, 0.3}, 0, 0.02);
}

TEST_CASE_METHOD(Arrays, "sparse writes change the named rows, or nothing") {
  const Variable v =
      graph.variable("v", tensor_of(GENERATE(DType::float32, DType::int64, DType::uint8), {1, 1, 2, 2, 3, 3}, {3, 2}));
  const Output rows = counting({3, 2}, v.dtype());
  session.initialize_variables();
  const Tensor before = session.read(v);
  CHECK(flat(assign_rows(v, {2, 0, 2}, rows)) == Doubles{2, 3, 2, 2, 4, 5});
  session.run({}, {}, {assign_add_rows(v, {1, 1, 0}, rows), assign_sub_rows(v, 2, 1)});
  CHECK(doubles(session.read(v)) == Doubles{6, 8, 4, 6, 3, 4});
  CHECK_ERROR(session.run({}, {}, {assign_add(v, 1), assign_rows(v, {0, 3}, 9)}), InvalidArgument, "indices[1] = 3");
  CHECK_ERROR(assign_rows(v, {0, 1}, rows), InvalidArgument, "array_test.cpp", "shapes");
  CHECK(doubles(session.read(v)) == Doubles{6, 8, 4, 6, 3, 4});
  CHECK(doubles(before) == Doubles{1, 1, 2, 2, 3, 3});
}

TEST_CASE_METHOD(Arrays, "offsets into a table of over 2^31 elements do not overflow") {
  constexpr int last = 1 << 25;
  const Variable table = graph.variable<float>("table", {last + 1, 64}, init::zeros());
  session.initialize_variables();
  session.run({}, {}, {assign_rows(table, {last}, 1)});
  const Output row = gather(table, {last});
  CHECK(flat(row) == Doubles(64, 1));
  CHECK(flat(gather(table, {0})) == Doubles(64, 0));
  const IndexedSlices gradient = gradients(row, {table})[0].slices();
  CHECK(flat(gradient.indices) == Doubles{last});
  CHECK(flat(gradient.values) == Doubles(64, 1));
}

TEST_CASE_METHOD(Arrays, "the ops of frozen models give TensorFlow's results") {
  const auto apply = [&](const char* op, const Inputs& inputs) {
    return apply_op(graph, *detail::standard_ops().find(op), inputs);
  };
  const Tensor margins = Tensor::from<int>({1, 0}, {1, 2});
  const Output batched = apply("SpaceToBatchND", {counting({2, 3}) + 1, {2}, margins})[0];
  CHECK(flat(batched) == Doubles{0, 2, 0, 5, 1, 3, 4, 6});
  CHECK(flat(apply("BatchToSpaceND", {batched, {2}, margins})[0]) == Doubles{1, 2, 3, 4, 5, 6});
  CHECK_ERROR(apply("SpaceToBatchND", {counting({2, 4}), {2}, margins}), InvalidArgument, "multiple of 2");

  const Tensor places = Tensor::from<std::int64_t>({3, 1, 0, 2, 3, 0}, {3, 2});
  const Outputs reshaped = apply("SparseReshape", {places, {4, 3}, {-1, 6}});
  CHECK(flat(reshaped[0]) == Doubles{1, 4, 0, 2, 1, 3});
  CHECK(flat(reshaped[1]) == Doubles{2, 6});
  CHECK_ERROR(apply("SparseReshape", {places, {4, 3}, {-1, 5}}), InvalidArgument, "sizes");
  const Outputs filled = apply("SparseFillEmptyRows", {places, {5, 6, 7}, {4, 3}, -1});
  CHECK(flat(filled[0]) == Doubles{0, 2, 1, 0, 2, 0, 3, 1, 3, 0});
  CHECK(flat(filled[1]) == Doubles{6, -1, -1, 5, 7});
  CHECK(flat(filled[2]) == Doubles{0, 1, 1, 0});
  CHECK(flat(filled[3]) == Doubles{3, 0, 4});
  CHECK_ERROR(apply("SparseFillEmptyRows", {places, {5, 6, 7}, {3, 3}, -1}), InvalidArgument, "indices[0, 0] = 3");
}

}  // namespace
}  // namespace symgrad::test
