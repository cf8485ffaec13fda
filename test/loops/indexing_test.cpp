// Loops that read and write a few elements of a large value.
#include "agreement.hpp"
#include "support/seeds.hpp"

namespace symgrad::test {
namespace {

/// Reads something of the square matrix `u` near row or column `i`, and gives a scalar.
using Read = Output (*)(const Output& u, const Output& i);
/// Changes `u` near row or column `i` by the scalar `x`.
using Write = Output (*)(const Output& u, const Output& i, const Output& x);
using O = const Output&;

Output mean_of(O part) { return reduce_mean(sin(part)); }

const std::vector<std::pair<std::string, Read>> reads = {
    {"slice of an element", [](O u, O i) { return sin(slice(u, {i, i - 1})); }},
    {"slice from the end", [](O u, O i) { return sin(slice(u, {-i, 2})); }},
    {"slice of a row", [](O u, O i) { return mean_of(slice(u, {i})); }},
    {"slice of a column", [](O u, O i) { return mean_of(slice(u, {Slice{}, i})); }},
    {"fixed slice", [](O u, O) { return mean_of(slice(u, {1, Slice{0, 2}})); }},
    {"slice of a range", [](O u, O i) { return sin(reduce_sum(slice(u, {Slice{i, i + 1}, 1}))); }},
    {"function of a range", [](O u, O i) { return reduce_sum(sin(slice(u, {Slice{i - 1, i + 1}, 1}))); }},
    {"gather of a row", [](O u, O i) { return mean_of(gather(u, i)); }},
    {"gather of a column", [](O u, O i) { return mean_of(gather(u, i, 1)); }},
    {"gather of columns", [](O u, O i) { return mean_of(gather(u, stack({i, i - 1, i}), 1)); }},
    {"gather from a reshape", [](O u, O i) { return sin(gather(reshape(u, {-1}), 3 * i)); }},
    {"gather_nd", [](O u, O i) { return sin(gather_nd(u, stack({i - 1, i}))); }},
    {"block", [](O u, O i) { return mean_of(block(u, {i - 1, i}, {2, 1})); }}};

const std::vector<std::pair<std::string, Write>> writes = {
    {"an element", [](O u, O i, O x) { return scatter_update(u, stack({i, i}), x); }},
    {"one element twice",
     [](O u, O i, O x) { return scatter_update(u, stack({stack({i, i}), stack({i, i})}), stack({x, 2 * x})); }},
    {"a row", [](O u, O i, O x) { return scatter_update(u, stack({i}), x * gather(u, i - 1)); }},
    {"a column",
     [](O u, O i, O x) {
       const Output rows = range(0, dim(u, 0));
       return scatter_update(u, stack({rows, rows * 0 + i}, 1), x * slice(u, {Slice{}, i - 1}));
     }},
    {"a sum", [](O u, O i, O x) { return u + scatter_nd(stack({i, i - 1}), x, shape_of(u)); }}};

struct Sweep {
  Graph graph;
  Output start, captured;

  Sweep(std::int64_t order, bool is_static) {
    const std::int64_t extent = is_static ? order : any;
    start = graph.placeholder<double>("start", {extent, extent});
    captured = graph.placeholder<double>("captured", {extent, extent});
  }

  Outputs results(const std::function<Outputs(const Outputs& carries, O i)>& step, bool is_while) {
    const Outputs initial = {start, graph.constant(Tensor::scalar(0.5))};
    const Output steps = dim(start, 0) - 1;
    Outputs last;
    if (is_while) {
      const auto body = [&](const Outputs& c) {
        const Outputs next = step(c, c[2]);
        return Outputs{next[0], next[1], c[2] + 1};
      };
      last = while_loop([&](const Outputs& c) { return c[2] < steps; }, body,
                        {initial[0], initial[1], Tensor::scalar(std::int64_t{1})});
    } else {
      last = scan([&](const Outputs& c, const Outputs& i) { return ScanResult{step(c, i[0]), {}}; }, initial,
                  {range(1, steps)})
                 .carry;
    }
    const Output loss = reduce_sum(square(last[0])) + last[1];
    const std::vector<Gradient> slopes = gradients(loss, {start, captured});
    return {loss, slopes[0], slopes[1]};
  }

  static std::vector<Argument> batch(std::int64_t order) {
    std::mt19937 random(order);
    return {random_tensor(random, DType::float64, {order, order}),
            random_tensor(random, DType::float64, {order, order})};
  }
};

// Stacking the matrix would take `order` times its memory, and copying it in each step would move as many bytes.
TEST_CASE("a step costs what it touches, in both passes") {
  constexpr std::int64_t order = 150;
  constexpr double matrix_bytes = order * order * 8;
  int number = 0;
  for (const auto& [read_name, read] : reads) {
    for (const auto& [write_name, write] : writes) {
      // This read cannot be stacked and this write cannot be undone, so the pair would need the whole matrix.
      if (read_name == "function of a range" && write_name == "a sum") continue;
      ++number;
      const bool is_static = number % 2 == 0;
      const bool is_while = number % 3 == 0;
      INFO(read_name << ", writing " << write_name << (is_static ? ", static" : "") << (is_while ? ", while" : ""));
      Sweep sweep(order, is_static);
      const auto step = [&, read = read, write = write](const Outputs& c, O i) {
        const Output x = read(c[0], i) + read(sweep.captured, i);
        const Output next = write(c[0], i, 0.5 * x);
        return Outputs{next, c[1] * 0.5 + read(next, i)};
      };
      const Outputs results = sweep.results(step, is_while);
      Callable call = Session(sweep.graph).prepare({sweep.start, sweep.captured}, results);
      const Profiler profiler;
      call.call(Sweep::batch(order));
      const Profile profile = profiler.profile();
      CHECK(static_cast<double>(profile.peak_bytes) < 40 * matrix_bytes);
      double moved = 0;
      for (const Profile::Op& op : profile.ops) {
        const bool touches_part = op.type == "GatherV2" || op.type == "StridedSlice" ||
                                  op.type == "TensorScatterUpdate" || op.type.starts_with("AddTo");
        if (!touches_part) moved += op.bytes;
      }
      CHECK(moved < 150 * matrix_bytes);
    }
  }
}

TEST_CASE("a large carry that a step passes on unchanged is not carried") {
  Graph graph;
  const Output table = graph.placeholder<double>("table", {100});
  const auto step = [](const Outputs& c, const Outputs& i) {
    return ScanResult{{c[0], 0.5 * c[1] + gather(c[0], i[0])}, {}};
  };
  const Outputs last = scan(step, {table, 0.0}, {range(0, dim(table, 0))}).carry;
  const Doubles ones(100, 1);
  const std::vector<Tensor> got = Session(graph).run({{table, ones}}, last);
  check_close(got[0], ones, 0);
  check_close(got[1], {2});
  CHECK(occurrences(plan_of({{table, ones}}, {last[1]}), "carry from") == 1);
}

TEST_CASE("second derivatives of a loop that updates one element copy no carry") {
  Graph graph;
  const Output start = graph.placeholder<double>("start", {100});
  const auto step = [](const Outputs& c, const Outputs& i) {
    return ScanResult{{scatter_update(c[0], stack({i[0]}), sin(gather(c[0], i[0] - 1)))}, {}};
  };
  const Output y = reduce_sum(scan(step, {start}, {range(1, dim(start, 0))}).carry[0]);
  const Output along_ones = jvp(y, {start}, {ones_like(start)});
  double expected = 0;
  for (auto [i, value, slope] = std::tuple(0, 1.0, 1.0); i < 100;
       ++i, slope *= std::cos(value), value = std::sin(value)) {
    expected += slope;
  }
  const Doubles ones(100, 1);
  check_close(Session(graph).run({{start, ones}}, {along_ones})[0], {expected});
  // Each of the two loops copies its initial carry once. No step loops over all 100 elements.
  const std::string plan = plan_of({{start, ones}}, {along_ones});
  CHECK(occurrences(plan, "\n        for 100 lanes") == 0);
  CHECK(occurrences(plan, "\n      for 100 lanes") >= 2);
}

TEST_CASE("changes in place leave every reader the value that it asked for") {
  for (const unsigned seed : seeds(60)) {
    INFO("seed " << seed);
    const std::int64_t order = std::array{5, 9, 40}[seed % 3];
    Sweep sweep(order, seed % 2 == 0);
    const auto step = [&](const Outputs& c, O i) {
      std::mt19937 random(seed);
      Outputs versions = {c[0]};
      Output x = c[1];
      const auto some_version = [&] {
        return random() % 3 > 0 ? versions.back() : versions[random() % versions.size()];
      };
      for (int k = 0; k < 3; ++k) {
        x = 0.5 * x + reads[random() % reads.size()].second(random() % 4 == 0 ? sweep.captured : some_version(), i);
        const Write write = writes[random() % writes.size()].second;
        versions.push_back(write(some_version(), i, 0.5 * x));
      }
      const Read last_read = reads[random() % reads.size()].second;
      return Outputs{versions.back(), x + last_read(some_version(), i)};
    };
    check_all_ways({sweep.start, sweep.captured}, sweep.results(step, seed % 5 == 0),
                   {Sweep::batch(order), Sweep::batch(order)});
  }
}

TEST_CASE("a gradient that undoes the updates of a carry is right to second order") {
  Sweep sweep(7, GENERATE(true, false));
  const auto step = [&](const Outputs& c, O i) {
    const Output middle = scatter_update(c[0], stack({i, i}), reduce_mean(sin(c[0] * sweep.captured)));
    const Output next = scatter_update(middle, stack({i - 1}), tanh(gather(middle, i)) * reduce_mean(square(middle)));
    return Outputs{next, c[1] + reduce_mean(cos(next))};
  };
  const Outputs results = sweep.results(step, GENERATE(true, false));
  const Output curvature = gradients(reduce_sum(square(results[1])), {sweep.start})[0];
  Callable call = Session(sweep.graph).prepare({sweep.start, sweep.captured}, {results[0], results[1], curvature});
  std::mt19937 random(1);
  const Doubles start = doubles(random_tensor(random, DType::float64, {7, 7}));
  const Tensor captured = random_tensor(random, DType::float64, {7, 7});
  const auto evaluate = [&](int element, double change) {
    Doubles moved = start;
    moved[element] += change;
    const std::vector<Tensor>& got = call(tensor_of(DType::float64, moved, {7, 7}), captured);
    const Doubles slope = doubles(got[1]);
    const double squares = std::inner_product(slope.begin(), slope.end(), slope.begin(), 0.0);
    return std::array{got[0].item<double>(), squares, slope[element], doubles(got[2])[element]};
  };
  for (int element = 0; element < 49; element += 4) {
    const auto [at, above, below] = std::array{evaluate(element, 0), evaluate(element, 1e-6), evaluate(element, -1e-6)};
    check_close({at[2], at[3]}, {(above[0] - below[0]) / 2e-6, (above[1] - below[1]) / 2e-6}, 1e-6, 1e-6);
  }
}

TEST_CASE("an index that leaves its range inside a kernel names its line, as it does outside one") {
  const auto [name, read] = GENERATE(from_range(reads));
  if (name == "fixed slice" || name.ends_with("of a range")) return;
  INFO(name);
  Graph graph;
  const Output u = graph.placeholder<double>("u", {7, 7});
  const auto step = [&, read = read](const Outputs& c, const Outputs& i) {
    return ScanResult{{c[0] + read(u, i[0])}, {}};
  };
  const Output total =
      scan(step, {Tensor::scalar(0.0)}, {graph.constant(Tensor::from<std::int64_t>({1, 2, 20, 3}, {4}))}).carry[0];
  std::string messages[2];
  for (const bool optimize : {false, true}) {
    try {
      Session(graph, {.optimize = optimize}).run({{u, Sweep::batch(7)[0]}}, {total});
    } catch (const InvalidArgument& error) {
      const std::string text = error.what();
      messages[optimize ? 1 : 0] = text.substr(0, text.find('\n'));
    }
  }
  CHECK_THAT(messages[1], ContainsSubstring("indexing_test.cpp:"));
  CHECK(messages[1] == messages[0]);
}

}  // namespace
}  // namespace symgrad::test
