#include "support/sparse_comparison.hpp"

namespace symgrad::test {
namespace {

Output differences(const Output& x) { return x[Slice{1}] - square(x[Slice{0, -1}]); }

TEST_CASE("a sparse Jacobian lists its entries row by row") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {3});
  const auto [rows, columns, values] = sparse_jacobian(differences(x), x);
  CHECK(rows == std::vector<std::int64_t>{0, 0, 1, 1});
  CHECK(columns == std::vector<std::int64_t>{0, 1, 1, 2});
  check_close(Session(graph).run({{x, std::vector<float>{1, 2, 3}}}, {values})[0], {-2, 1, -4, 1});
}

TEST_CASE("bands, long rows and long columns take few passes") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {150});
  const auto check_jacobian = [&](const Output& y, int passes) {
    const SparseMatrix matrix = sparse_jacobian(y, x);
    CHECK(matrix.passes == passes);
    CHECK(check_against(matrix, jacobian(y, x), x) == entries_of(matrix));
  };
  const Output total = reduce_sum(sin(x), {.keep_dims = true});
  check_jacobian(differences(x), 2);
  check_jacobian(total, 1);
  check_jacobian(sin(x) * x[0], 2);
  check_jacobian(concat({total, sin(x) * x[7]}, 0), 3);
  check_jacobian(cumsum(sin(x)), 150);

  const auto check_hessian = [&](const Output& y, int passes) {
    const SparseMatrix matrix = sparse_hessian(y, x);
    CHECK(matrix.passes == passes);
    CHECK(check_against(matrix, hessian(y, x), x) == entries_of(matrix));
  };
  check_hessian(square(differences(x)), 3);
  check_hessian(sin(x * x[7]), 2);
  check_hessian(sin(differences(x) * x[0] + x[-1]), 5);
  check_hessian(square(total), 150);
}

TEST_CASE("any pattern is recovered from its passes") {
  std::mt19937 random(GENERATE(1, 2, 3, 4, 5, 6, 7, 8));
  constexpr int order = 90;
  Doubles entries(order * order);
  const unsigned long_rows = random() % 4;
  const unsigned long_columns = random() % 4;
  for (unsigned i = 0; i < entries.size(); ++i) {
    const bool is_in_long = i / order < long_rows || i % order >= order - long_columns;
    if (random() % 100 < (is_in_long ? 90U : 3U)) entries[i] = 1 + i % 7;
  }
  Graph graph;
  const Output x = graph.placeholder<double>("x", {order, 1});
  const Output y = matmul(Tensor::from(entries, {order, order}), sin(x));
  const SparseMatrix first = sparse_jacobian(y, x);
  CHECK(check_against(first, jacobian(y, x), x) == entries_of(first));
  const SparseMatrix second = sparse_hessian(y * sin(x), x);
  CHECK(check_against(second, hessian(y * sin(x), x), x) == entries_of(second));
  CHECK(std::max(first.passes, second.passes) < order / 2);
}

TEST_CASE("a derivative may have no entries") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {3});
  const Output none = graph.placeholder<double>("none", {0});
  for (const SparseMatrix& matrix : {sparse_hessian(3 * x, x), sparse_hessian(relu(x), x), sparse_jacobian(floor(x), x),
                                     sparse_jacobian(x[Slice{0, 0}], x), sparse_jacobian(x, none)}) {
    CHECK(matrix.rows.empty());
    CHECK(Session(graph).run({}, {matrix.values})[0].shape() == Shape{0});
  }
}

TEST_CASE("x may be a constant, a variable, a scalar or any value in between") {
  Graph graph;
  const Output zeros = graph.constant(Tensor::from(Doubles{0, 0}));
  const Variable variable = graph.variable("v", Tensor::from(Doubles{0, 0}));
  for (const Output& x : {zeros, Output(variable), split(concat({zeros, zeros}, 0), 2, 0)[1]}) {
    const SparseMatrix matrix = sparse_jacobian(x * reverse(x, {0}), x);
    CHECK(matrix.rows.size() == 4);
    Session session(graph);
    session.initialize_variables();
    check_close(session.run({{x, Doubles{2, 3}}}, {matrix.values})[0], {3, 2, 3, 2});
  }
  const Output scalar = graph.placeholder<float>("scalar", {});
  const Output wide = cast<double>(stack({sin(scalar), scalar * scalar}));
  CHECK(check_against(sparse_jacobian(wide, scalar), jacobian(wide, scalar), scalar).size() == 2);
}

TEST_CASE("the values of a sparse derivative can be differentiated") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {6});
  const Output y = concat({reduce_sum(sin(x), {.keep_dims = true}), sin(x) * x[2]}, 0);
  const Output sparse = square(sparse_jacobian(y, x).values);
  const Output dense = square(jacobian(y, x));
  const auto results =
      Session(graph).run({{x, Doubles{1, 2, 3, 4, 5, 6}}}, {gradients(sparse, {x})[0], gradients(dense, {x})[0]});
  check_close(results[0], doubles(results[1]), 1e-12);
}

TEST_CASE("an infinite entry spoils no other") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {8});
  const Output y = concat({reduce_sum(sqrt(x), {.keep_dims = true}), sqrt(x) * x[7]}, 0);
  for (const auto& [matrix, dense] :
       {std::pair(sparse_jacobian(y, x), jacobian(y, x)), {sparse_hessian(y, x), hessian(y, x)}}) {
    const auto results = Session(graph).run({{x, Doubles{1, 2, 0, 4, 5, 6, 7, 8}}}, {matrix.values, dense});
    check_close(filled_in(matrix, results[0]), doubles(results[1]), 1e-12);
    CHECK(std::ranges::any_of(doubles(results[0]), [](double value) { return std::isinf(value); }));
  }
}

TEST_CASE("a sparse derivative can give IEEE's NaN for a zero gradient times inf") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {2});
  const Outputs values = {sparse_jacobian(cos(sqrt(x)), x).values,
                          sparse_jacobian(cos(sqrt(x)), x, {.keep_zeros = false}).values};
  const std::vector<Tensor> results = Session(graph).run({{x, Doubles{0, 1}}}, values);
  check_close(results[0], {0, -std::sin(1.0) / 2});
  CHECK(std::isnan(doubles(results[1])[0]));
  CHECK(doubles(results[1])[1] == doubles(results[0])[1]);
}

TEST_CASE("the passes may run in chunks") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {7});
  check_against(sparse_jacobian(cumsum(sin(x)), x, {.chunk_bytes = 1}), jacobian(cumsum(sin(x)), x), x);
}

TEST_CASE("a sparse derivative may be taken inside vmap") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {any, 3});
  const auto of_row = [](const Outputs& row) { return Outputs{sparse_jacobian(differences(row[0]), row[0]).values}; };
  const Output values = vmap(of_row, {x})[0];
  check_close(Session(graph).run({{x, Tensor::from(Doubles{1, 2, 3, 4, 5, 6}, {2, 3})}}, {values})[0],
              {-2, 1, -4, 1, -8, 1, -10, 1});
}

TEST_CASE("the pattern of a template under vmap is that of its scalars") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {50, 3});
  const auto of_row = [&](const Outputs& row) {
    const std::vector<Real> p = to_reals(row[0]);
    return Outputs{from_reals(graph, {p[0] * sin(p[1]), 2, exp(p[2])})};
  };
  const Output y = vmap(of_row, {x})[0];
  const SparseMatrix matrix = sparse_jacobian(y, x);
  CHECK(matrix.passes == 1);
  CHECK(check_against(matrix, jacobian(y, x), x) == entries_of(matrix));
}

TEST_CASE("under vmap, indices that depend on data stay within their row") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {5, 3, 2});
  const auto of_row = [&](const Outputs& row) {
    const Output place = stack({argmax(reduce_sum(row[0], {.axes = {1}}), 0)});
    const Output updated = scatter_update(row[0], place, sin(gather_nd(row[0], place)));
    return Outputs{updated + scatter_nd(expand_dims(place, 0), row[0][Slice{0, 1}], {3, 2})};
  };
  const Output y = vmap(of_row, {x})[0];
  for (const auto& [matrix, dense] :
       {std::pair(sparse_jacobian(y, x), jacobian(y, x)), {sparse_hessian(sin(y), x), hessian(sin(y), x)}}) {
    CHECK(matrix.rows.size() == 5 * 3 * 3 * 2);
    check_against(matrix, dense, x, 5);
  }
}

TEST_CASE("a pattern holds for all feeds") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {3, 2});
  const Output rows = graph.placeholder<std::int64_t>("rows", {2});
  const Output y = square(gather(x, rows));
  const Tensor point = Tensor::from(Doubles{1, 2, 3, 4, 5, 6}, {3, 2});
  const Doubles expected = {0, 0, 0, 0, 10, 0, 0, 0, 0, 0, 0, 12, 2, 0, 0, 0, 0, 0, 0, 4, 0, 0, 0, 0};
  const auto run = [&](const SparseMatrix& matrix) {
    return filled_in(matrix,
                     Session(graph).run({{x, point}, {rows, std::vector<std::int64_t>{2, 0}}}, {matrix.values})[0]);
  };

  SECTION("so a fed index may name any row") {
    const SparseMatrix matrix = sparse_jacobian(y, x);
    CHECK(matrix.rows.size() == 12);
    CHECK(run(matrix) == expected);
  }
  SECTION("unless it is given") {
    const SparseMatrix matrix = sparse_jacobian(y, x, {.pattern = SparsePattern{{3, 0, 1, 2, 0}, {1, 4, 5, 0, 4}}});
    CHECK(entries_of(matrix) == Entries{{0, 4}, {1, 5}, {2, 0}, {3, 1}});
    CHECK(run(matrix) == expected);
  }
  SECTION("so the constants that it rests on cannot be fed, but others can") {
    const Output mask = graph.constant(Tensor::from(Doubles{0, 1}));
    const Output scale = graph.constant(Tensor::from(Doubles{2, 3}));
    const SparseMatrix matrix = sparse_jacobian(x * (1 - mask) * scale, x);
    Session session(graph);
    CHECK_ERROR(session.run({{x, point}, {mask, Doubles{1, 0}}}, {matrix.values}), InvalidArgument, "cannot be fed");
    check_close(session.run({{x, point}, {scale, Doubles{5, 6}}}, {matrix.values})[0], {5, 5, 5});
  }
}

TEST_CASE("one triangle is enough for the given pattern of a Hessian") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {3});
  const Output y = square(differences(x));
  const SparseMatrix matrix = sparse_hessian(y, x, {.pattern = SparsePattern{{0, 1, 1, 2, 2}, {0, 0, 1, 1, 2}}});
  CHECK(check_against(matrix, hessian(y, x), x) == entries_of(matrix));
}

TEST_CASE("values between x and y may have unknown extents") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {3});
  const Output data = graph.placeholder<double>("data", {any, 3});
  const SparseMatrix matrix = sparse_hessian(reduce_mean(square(data - x)), x);
  CHECK(entries_of(matrix) == Entries{{0, 0}, {1, 1}, {2, 2}});
  const auto results = Session(graph).run({{x, Doubles(3)}, {data, Tensor::from(Doubles(6), {2, 3})}}, {matrix.values});
  check_close(results[0], Doubles(3, 2.0 / 3));
}

TEST_CASE("a user's op is dense within what it declares") {
  const auto twice = [](const KernelCall& call) {
    std::ranges::transform(call.input<double>(0), call.output<double>(0).begin(), [](double x) { return 2 * x; });
  };
  OpDef op = {.name = "Twice", .signature = "x: T -> y: T", .infer = same_as_input, .prepare = plain_kernel(twice)};
  std::size_t entries = 36;
  SECTION("nothing") {}
  SECTION("rows") {
    op.rows = [](RowContext& c) { return c.split_unless_broadcast(0); };
    entries = 12;
  }
  SECTION("that it is elementwise") {
    op.infer = broadcast_inputs;
    entries = 6;
  }
  SECTION("an expansion, even if no gradient would flow through that") {
    op.expand = [](const Node& node) { return Outputs{2 * stop_gradient(node.inputs()[0])}; };
    entries = 6;
  }
  GradientRegistry registry = standard_gradients();
  registry.add("Twice", [](GradientContext& c) { c.set(0, 2 * c.grad(0)); });
  Graph graph;
  const Output x = graph.placeholder<double>("x", {3, 2});
  const Output y = apply_op(op, {sin(x)})[0];
  const SparseMatrix matrix = sparse_jacobian(y, x, {.registry = &registry});
  CHECK(matrix.rows.size() == entries);
  check_against(matrix, jacobian(y, x, {.registry = &registry}), x);
  CHECK_ERROR(sparse_jacobian(y, x), NotFound, "Twice");
}

TEST_CASE("a sparse Jacobian needs no more than first derivatives of a user's op") {
  static const OpDef slope = elementwise_op("CubeSlope", [](double x, double dy) { return 3 * x * x * dy; });
  static const OpDef cube = elementwise_op("Cube", [](double x) { return x * x * x; });
  GradientRegistry registry = standard_gradients();
  registry.add("Cube", [](GradientContext& c) { c.set(0, apply_op(slope, {c.input(0), c.grad(0)})[0]); });
  Graph graph;
  const Output x = graph.placeholder<double>("x", {5});
  const Output y = apply_op(cube, {x + x[0]})[0];
  check_against(sparse_jacobian(y, x, {.registry = &registry}), jacobian(pow(x + x[0], 3), x), x);
}

TEST_CASE("the registry says through which ops a pattern passes") {
  GradientRegistry registry = standard_gradients();
  registry.replace("Round", [](GradientContext& c) { c.set(0, c.grad(0)); });
  Graph graph;
  const Output x = graph.placeholder<double>("x", {3});
  CHECK(sparse_jacobian(round(x), x, {.registry = &registry}).rows.size() == 3);
}

TEST_CASE("a sparse derivative refuses what it cannot do, at the user's line") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {3});
  const Output open = graph.placeholder<double>("open", {any});
  const Output large = graph.placeholder<double>("large", {200'000});
  CHECK_ERROR(sparse_jacobian(x, open), InvalidArgument, this_line(), "known extents", "open");
  CHECK_ERROR(sparse_hessian(open, open), InvalidArgument, this_line(), "known extents", "open");
  CHECK_ERROR(sparse_jacobian(open * x[0], x), InvalidArgument, this_line(), "known extents");
  CHECK_ERROR(sparse_jacobian(x > 0, x), InvalidArgument, this_line(), "only floats");
  CHECK_ERROR(sparse_jacobian(x, Graph().constant(1.0)), InvalidArgument, this_line(), "another graph");
  CHECK_ERROR(sparse_jacobian(softmax(large), large), ResourceExhausted, this_line(), "40000000000 entries");
  const SparseOptions outside = {.pattern = SparsePattern{{0, 1}, {0, 3}}};
  CHECK_ERROR(sparse_jacobian(x, x, outside), InvalidArgument, this_line(), "(1, 3)", "3 by 3");
  const SparseOptions uneven = {.pattern = SparsePattern{{0, 1}, {0}}};
  CHECK_ERROR(sparse_hessian(x, x, uneven), InvalidArgument, this_line(), "2 rows, but 1 columns");
}

}  // namespace
}  // namespace symgrad::test
