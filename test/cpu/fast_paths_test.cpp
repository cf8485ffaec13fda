// Kernels that only the compiler's passes choose must agree with the plain ones.
#include <numeric>
#include <regex>

#include "support/cores.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

/// A function of random inputs.
struct Trial {
  explicit Trial(DType dtype) : dtype(dtype) {}

  Output input(const Shape& shape, bool hides_rows = false) {
    detail::Dims extents = shape.dims();
    if (hides_rows) extents[0] = any;
    arguments.emplace_back(random_tensor(random, dtype, shape));
    return inputs.emplace_back(graph.placeholder(fmt::format("x{}", inputs.size()), dtype, Shape::of(extents)));
  }

  /// Compares `y` and its gradients. The optimized plan must mention each of `ops`.
  void check(const Output& y, const std::vector<std::string>& ops) {
    Outputs fetches = {y};
    for (const Gradient& gradient : gradients(square(y), inputs)) fetches.push_back(gradient);
    Callable plain = Session(graph, {.optimize = false}).prepare(inputs, fetches);
    Callable fast = Session(graph).prepare(inputs, fetches);
    const auto& expected = plain.call(arguments);
    const Profiler profiler;
    const auto& actual = fast.call(arguments);
    for (const std::string& op : ops) CHECK_THAT(profiler.plan(), ContainsSubstring(op));
    for (std::size_t i = 0; i < fetches.size(); ++i) {
      const Doubles wanted = doubles(expected[i]);
      double largest = 0;
      for (const double value : wanted) largest = std::max(largest, std::abs(value));
      check_close(actual[i], wanted, 0, largest * (dtype == DType::float32 ? 1e-5 : 1e-13));
    }
  }

  DType dtype;
  Graph graph;
  std::mt19937 random;
  Outputs inputs;
  std::vector<Argument> arguments;
};

TEST_CASE("Winograd's convolution agrees with the plain one") {
  Trial trial(GENERATE(DType::float32, DType::float64));
  const Padding padding = GENERATE(Padding::same, Padding::valid);
  const auto [images, results] = GENERATE(table<Shape, int>(
      {{{1, 3, 3, 16}, 16}, {{2, 7, 4, 19}, 35}, {{9, 14, 15, 32}, 17}, {{1, 40, 41, 16}, 24}, {{3, 2, 5, 70}, 64}}));
  const Output y = conv2d(trial.input(images), trial.input({3, 3, images[3], results}), {.padding = padding});
  if (y.shape().elements() == 0) return trial.check(y, {});
  trial.check(y, {"WinogradConv2D ", "WinogradConv2DBackpropInput", "WinogradConv2DBackpropFilter"});
}

TEST_CASE("a product with a packed operand agrees with the plain one") {
  Trial trial(GENERATE(DType::float32, DType::float64));
  const bool hides_rows = GENERATE(false, true);
  const auto [m, k, n] =
      GENERATE(table<int, int, int>({{1, 40, 130}, {5, 17, 128}, {33, 700, 131}, {200, 129, 515}, {3000, 24, 128}}));
  trial.check(tanh(matmul(trial.input({m, k}, hides_rows), trial.input({k, n})) * 0.1), {"PackedMatMul"});
}

TEST_CASE("a batched product that is written transposed agrees with the plain one") {
  const MatMulOptions options = {.transpose_a = GENERATE(false, true), .transpose_b = GENERATE(false, true)};
  const auto [a_batch, b_batch] =
      GENERATE(table<std::vector<std::int64_t>, std::vector<std::int64_t>>({{{3}, {3}}, {{2, 1}, {2, 3}}, {{4}, {1}}}));
  const auto matrices = [](std::vector<std::int64_t> shape, std::int64_t rows, std::int64_t columns, bool transposed) {
    shape.insert(shape.end(), {transposed ? columns : rows, transposed ? rows : columns});
    return Shape(shape);
  };
  const int rows = static_cast<int>(a_batch.size());
  std::vector<int> permutation(rows + 2);
  std::iota(permutation.begin(), permutation.end(), 0);
  do {
    CAPTURE(options.transpose_a, options.transpose_b, a_batch, permutation);
    Trial trial(DType::float64);
    const Output a = trial.input(matrices(a_batch, 7, 5, options.transpose_a));
    const Output b = trial.input(matrices(b_batch, 5, 9, options.transpose_b));
    const bool is_interleaved = permutation.back() >= rows && permutation[rows] < rows;
    const Output y = transpose(matmul(a, b, options), permutation);
    // The other operands keep the transpose from sinking through the maps after it.
    const Output other = trial.input(y.shape());
    trial.check(where(other > 0, y, other), {is_interleaved ? "InterleavedMatMul" : "BatchMatMulV2"});
  } while (std::ranges::next_permutation(permutation).found);
}

TEST_CASE("an einsum with rows before its batch agrees with the plain one, however its work is cut") {
  Trial trial(GENERATE(DType::float32, DType::float64));
  const bool hides_rows = GENERATE(false, true);
  const auto [n, k, j, i] = GENERATE(table<int, int, int, int>({{900, 11, 16, 16},
                                                                {1, 3, 40, 50},
                                                                {60, 1, 9, 7},
                                                                {70, 5, 6, 1},
                                                                {6, 2, 3000, 20},
                                                                {300, 2, 260, 270},
                                                                {2500, 2, 130, 140},
                                                                {9001, 3, 2, 3}}));
  const Output x = trial.input({n, k, j}, hides_rows);
  // With one row, the transposes move no element.
  trial.check(einsum("kij,nkj->nki", {trial.input({k, i, j}), tanh(x)}), {n > 1 ? "InterleavedMatMul" : "MatMul"});
}

TEST_CASE("attention that is written with einsums agrees with the plain one on tiles of its batch") {
  Trial trial(GENERATE(DType::float32, DType::float64));
  const Output values = trial.input({40, 24, 3, 10}, GENERATE(false, true));
  const Output weights = softmax(einsum("bqhd,bkhd->bhqk", {values, trial.input({40, 24, 3, 10})}));
  trial.check(einsum("bhqk,bkhd->bqhd", {weights, values}) + values, {"InterleavedMatMul", "tiles of rows"});
}

TEST_CASE("a product is not written transposed if it has another reader") {
  Trial trial(DType::float64);
  const Output product = matmul(trial.input({3, 7, 5}), trial.input({3, 5, 9}));
  const Profiler profiler;
  Session(trial.graph).prepare(trial.inputs, {product, transpose(product, {1, 0, 2})}).call(trial.arguments);
  CHECK_THAT(profiler.plan(), ContainsSubstring("BatchMatMulV2") && !ContainsSubstring("InterleavedMatMul"));
}

TEST_CASE("a product that is written transposed takes integers and no rows, and reports its own errors") {
  Graph graph;
  const Output a = graph.placeholder<std::int32_t>("a", {2, any, any});
  const Output b = graph.placeholder<std::int32_t>("b", {2, any, 1});
  const int line = __LINE__ + 1;
  const Output product = matmul(a, b);
  const Output y = transpose(product, {1, 0, 2});
  Session session(graph);
  const auto run = [&](const std::vector<std::int32_t>& left, std::int64_t rows, std::int64_t depth) {
    const Tensor right = Tensor::from(std::vector<std::int32_t>{1, 10, 100, 1000}, {2, 2, 1});
    return doubles(session.run({{a, Tensor::from(left, {2, rows, depth})}, {b, right}}, {y})[0]);
  };
  CHECK(run({1, 2, 3, 4, 5, 6, 7, 8}, 2, 2) == Doubles{21, 6500, 43, 8700});
  CHECK(run({}, 0, 2).empty());
  CHECK_THROWS_WITH(run(std::vector<std::int32_t>(2 * 40 * 3), 40, 3),
                    ContainsSubstring(fmt::format(":{}", line)) && ContainsSubstring("inner dimensions"));
}

TEST_CASE("a loop packs a weight once, even for one row") {
  Trial trial(DType::float32);
  const std::int64_t rows = GENERATE(1, 9);
  const Output weight = trial.input({130, 130}) * 0.1;
  const auto step = [&](const Outputs& h, const Outputs& x) { return ScanResult{{tanh(matmul(h[0], weight) + x[0])}}; };
  const Output start = trial.input({rows, 130}, true);
  const Output last = scan(step, {start}, {trial.input({4, rows, 130})}).carry[0];
  trial.check(last, {"PackedMatMul"});

  const Profiler profiler;
  Session(trial.graph).prepare(trial.inputs, {last}).call(trial.arguments);
  const Profile profile = profiler.profile();
  const auto packing = std::ranges::find(profile.ops, "Panels", &Profile::Op::type);
  REQUIRE(packing != profile.ops.end());
  CHECK(packing->phase >= 0);
}

TEST_CASE("an update that absorbs its gradient's sums gives the bits of one that does not") {
  Trial trial(DType::float32);
  const std::int64_t width = GENERATE(3, 64, 600);
  const Variable table = trial.graph.variable<float>("table", {90, width}, init::normal(1));
  const auto constant = [&](double limit) {
    return trial.graph.constant(random_tensor(trial.random, DType::int64, {500}, 0, limit));
  };
  const Output bags = floor_div(range(0, trial.graph.constant(Tensor::scalar<std::int64_t>(500))), 7);
  const Operation step = Adam({.learning_rate = 0.1}).minimize(sin(sparse_segment_mean(table, constant(80), bags)));
  const auto trained = [&](bool optimize) {
    Session session(trial.graph, {.optimize = optimize});
    session.initialize_variables();
    const Profiler profiler;
    for (int i = 0; i < 3; ++i) session.run({}, {}, {step});
    CHECK((profiler.plan().find("GroupedSums") == std::string::npos) == optimize);
    return session.read(table);
  };
  CHECK(detail::same_bits(trained(true), trained(false)));
}

TEST_CASE("an update that absorbs its gradient's product agrees with one that does not") {
  Trial trial(GENERATE(DType::float32, DType::float64));
  const auto [rows, in, out] = GENERATE(table<int, int, int>(
      {{0, 100, 100}, {1, 9000, 1}, {7, 1, 9001}, {33, 131, 1100}, {200, 530, 64}, {1300, 70, 133}}));
  const Variable weight = trial.graph.variable("w", trial.dtype, {in, out}, init::normal(0.05));
  const Output loss = reduce_sum(sin(matmul(trial.input({rows, in}, true), weight)));
  Adam adam({.learning_rate = 0.01, .epsilon = 1});
  const std::vector<GradientAndVariable> pairs = adam.compute_gradients(loss);
  const Operation step = adam.apply_gradients(pairs);
  const auto trained = [&](const Outputs& fetches, int cores) {
    const AssumedCores machine(cores);
    Session session(trial.graph, {.threads = cores});
    session.initialize_variables();
    Callable call = session.prepare(trial.inputs, fetches, {step});
    const Profiler profiler;
    for (int i = 0; i < 2; ++i) call.call(trial.arguments);
    const std::vector<Profile::Op> ops = profiler.profile().ops;
    const bool multiplies =
        std::ranges::any_of(ops, [](const Profile::Op& op) { return op.type == "ApplyUpdate" && op.flops > 0; });
    CHECK(multiplies == (fetches.empty() && rows > 0));
    return session.read(weight);
  };
  const Tensor absorbed = trained({}, 1);
  check_close(absorbed, doubles(trained({pairs[0].gradient}, 1)), 0, trial.dtype == DType::float32 ? 1e-6 : 1e-14);
  CHECK(detail::same_bits(trained({}, 64), absorbed));
}

TEST_CASE("an update that absorbs its gradient's sums still needs a row for each index") {
  Graph graph;
  const Variable table = graph.variable<float>("table", {9, 4}, init::normal(1));
  const auto slices_for = [&](const Output& ids) {
    return gradients(sparse_segment_sum(table, ids, ids * 0), {table})[0].slices();
  };
  const Output few = graph.placeholder<std::int64_t>("few", {any});
  const Output many = graph.placeholder<std::int64_t>("many", {any});
  const IndexedSlices right = slices_for(many);
  const IndexedSlices wrong = {slices_for(few).values, right.indices, right.dense_shape};
  const Operation step = Adam().apply_gradients({{wrong, table}});
  Session session(graph, {.optimize = GENERATE(false, true)});
  session.initialize_variables();
  CHECK_ERROR(session.run({{few, {1, 2}}, {many, {1, 2, 3}}}, {}, {step}), InvalidArgument, "[3, 4]", "[2, 4]");
}

TEST_CASE("an update that absorbs its gradient's product takes any extents, and checks them") {
  Graph graph;
  const auto [m, n] = GENERATE(table<int, int>({{3, 2}, {1, 1}, {0, 5}, {5, 0}}));
  const Variable weight = graph.variable<float>("w", {m, n}, init::constant(1));
  const Output x = graph.placeholder<float>("x", {any, any});
  const Output dy = graph.placeholder<float>("dy", {any, any});
  const Operation step =
      Adam({.learning_rate = 0.25}).apply_gradients({{matmul(x, dy, {.transpose_a = true}), weight}});
  Session session(graph);
  session.initialize_variables();
  const auto run = [&](const Shape& left, const Shape& right) {
    const auto ones = [](const Shape& shape) { return tensor_of(DType::float32, Doubles(shape.elements(), 1), shape); };
    session.run({{x, ones(left)}, {dy, ones(right)}}, {}, {step});
  };
  run({7, m}, {7, n});
  CHECK_ERROR(run({7, m}, {8, n}), InvalidArgument, "inner dimensions");
  CHECK_ERROR(run({7, m}, {7, n + 1}), InvalidArgument, "shapes");
  check_close(session.read(weight), Doubles(static_cast<std::size_t>(m) * n, 0.75));
}

TEST_CASE("the factors of an update's gradient are read as they were before the step") {
  Graph graph;
  const Variable a = graph.variable<double>("a", {70, 70}, init::normal(1));
  const Variable b = graph.variable<double>("b", {70, 70}, init::normal(1));
  const auto product = [](const Output& x, const Output& dy) { return matmul(x, dy, {.transpose_a = true}); };
  Adam adam({.epsilon = 1});
  const Operation first = adam.apply_gradients({{product(a, b), a}, {product(transpose(b), a), b}});
  const Operation second = adam.apply_gradients({{product(value_after(b, first), b), a}});
  const auto trained = [&](bool optimize) {
    Session session(graph, {.optimize = optimize});
    session.initialize_variables();
    session.run({}, {}, {first});
    session.run({}, {}, {first, second});
    return doubles(session.run({}, {stack({a, b})})[0]);
  };
  check_close(trained(true), trained(false), 0, 1e-13);
}

TEST_CASE("products that are cut finer for many cores keep their bits") {
  Trial trial(GENERATE(DType::float32, DType::float64));
  const MatMulOptions options =
      GENERATE(MatMulOptions{}, MatMulOptions{.transpose_a = true}, MatMulOptions{.transpose_b = true});
  const auto [m, k, n] =
      GENERATE(table<int, int, int>({{130, 300, 129}, {9, 700, 515}, {601, 270, 2}, {256, 200, 193}}));
  const Output a = trial.input(options.transpose_a ? Shape{k, m} : Shape{m, k});
  const Output y = matmul(a, trial.input(options.transpose_b ? Shape{n, k} : Shape{k, n}), options);
  const auto on = [&](int cores) {
    const AssumedCores machine(cores);
    return detail::deep_copy(
        Session(trial.graph, {.threads = cores}).prepare(trial.inputs, {y}).call(trial.arguments)[0]);
  };
  CHECK(detail::same_bits(on(64), on(1)));
}

TEST_CASE("a few tiles of rows still give each of many cores a task") {
  Trial trial(DType::float32);
  const Output y = tanh(matmul(trial.input({190, 256}), trial.input({256, 480})));
  const auto product_tasks = [&](int cores) {
    const AssumedCores machine(cores);
    const TemporaryFolder folder;
    const Profiler profiler;
    Session(trial.graph, {.threads = cores}).prepare(trial.inputs, {y}).call(trial.arguments);
    profiler.write_chrome_trace(folder / "trace.json");
    const std::string trace = contents_of(folder / "trace.json");
    int tasks = 0;
    for (auto at = trace.find("PackedMatMul"); at != std::string::npos; at = trace.find("PackedMatMul", at + 1))
      ++tasks;
    return tasks;
  };
  CHECK(product_tasks(2) <= 16);
  CHECK(product_tasks(64) >= 64);
}

TEST_CASE("signs and factors that cancel leave the gradient of a square") {
  Trial trial(DType::float64);
  const Output mean = trial.input({8});
  const Output y = reduce_sum(-exp(-0.5 * square(trial.input({300, 8}) - mean)));
  trial.check(y, {});
  const Profiler profiler;
  Session(trial.graph).prepare(trial.inputs, {gradients(y, {mean})[0]}).call(trial.arguments);
  CHECK_FALSE(std::regex_search(profiler.plan(), std::regex(R"(Neg.*\[300, 8\])")));
}

TEST_CASE("a sign that moves past a sum does not make its zero negative") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any});
  const std::vector<float> terms = GENERATE(std::vector<float>(), std::vector<float>{2, -2});
  CHECK_FALSE(std::signbit(Session(graph).run({{x, terms}}, {reduce_sum(-x)})[0].item<float>()));
}

TEST_CASE("a fused region gives the bits of its ops one by one") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  const std::int64_t columns = GENERATE(1, 2, 4, 8, 16, 32, 48, 64, 77, 128, 600);
  Trial trial(dtype);
  const Output x = trial.input({13, columns});
  const Output row = trial.input({columns});
  const Output column = trial.input({13, 1});
  const Output shared = x * row - column;
  const Output inner = sqrt(abs(2 - shared * shared));
  const Outputs fetches = {shared, relu(column / (inner + 1) - tanh(shared)), maximum(-inner, x) - shared};
  Callable plain = Session(trial.graph, {.optimize = false}).prepare(trial.inputs, fetches);
  Callable fused = Session(trial.graph).prepare(trial.inputs, fetches);
  CHECK(std::ranges::equal(plain.call(trial.arguments), fused.call(trial.arguments), detail::same_bits));
}

}  // namespace
}  // namespace symgrad::test
