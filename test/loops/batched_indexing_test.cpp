// Loops under vmap that read and write a few elements of a large value.
#include "support/row_loop.hpp"

namespace symgrad::test {
namespace {

using X = const Outputs&;

// The number of steps for the row `x`, whose first element says how many are left out.
Output steps_of(const Output& x) { return dim(x, 0) - 1 - cast<std::int64_t>(abs(x[0]) * 9); }

Output reads_in_scan(const Output& x) {
  const auto step = [&](X c, X i) { return ScanResult{{c[0] + sin(x[i[0]] * gather(x, i[0] + 1)) + 2 * x[i[0]]}, {}}; };
  return scan(step, {x[0]}, {range(0, dim(x, 0) - 1)}).carry[0];
}

Output reads_in_while(const Output& x) {
  const Output steps = steps_of(x);
  const auto step = [&](X c) { return Outputs{c[0] + 1, c[1] + sin(x[c[0]] * gather(x, c[0] + 1)) + 2 * x[c[0]]}; };
  return while_loop([&](X c) { return c[0] < steps; }, step, {steps * 0, x[0]})[1];
}

Output writes_in_while(const Output& x) {
  const Output steps = steps_of(x);
  const auto step = [&](X c) {
    const Output once = scatter_update(c[1], stack({c[0]}), 0.4 * (c[1][c[0] - 1] + sin(gather(c[1], c[0] + 1))));
    return Outputs{c[0] + 1, scatter_update(once, stack({c[0] - 1}), once[c[0]] * x[c[0]])};
  };
  return reduce_sum(square(while_loop([&](X c) { return c[0] < steps; }, step, {steps * 0 + 1, x})[1]));
}

Outputs derivatives_of(Output (*function)(const Output&), const Output& rows, RowMapper map) {
  const Output first = rows[0];
  const Output y = function(first);
  const Output values = map([&](X row) { return Outputs{function(row[0])}; }, {rows})[0];
  return {values, gradients(values, {rows})[0],
          map([&](X row) { return Outputs{gradients(function(row[0]), {row[0]})[0]}; }, {rows})[0],
          map([&](X row) { return Outputs{jvp(y, {first}, {row[0]})}; }, {rows})[0],
          map([&](X row) { return hvp(y, {first}, {row[0]}); }, {rows})[0]};
}

TEST_CASE("under vmap, a step that touches a few elements is right, and costs what it touches") {
  const auto function = GENERATE(&reads_in_scan, &reads_in_while, &writes_in_while);
  // Also returns the most bytes that one op has moved. An in-place op reports its whole operand, so only ops that make
  // a new value are counted.
  const auto run = [&](int length, RowMapper map) {
    Graph graph;
    const Output rows = graph.placeholder<double>("rows", {6, length});
    std::mt19937 random(1);
    const Profiler profiler;
    const std::vector<Tensor> results = Session(graph).run({{rows, random_tensor(random, DType::float64, {6, length})}},
                                                           derivatives_of(function, rows, map));
    double bytes = 0;
    for (const Profile::Op& op : profiler.profile().ops) {
      const bool fills = op.type.find("Grad") != std::string::npos || op.type.find("Segment") != std::string::npos ||
                         op.type.find("Select") != std::string::npos || op.type.find("AddV2") != std::string::npos;
      if (fills) bytes = std::max(bytes, op.bytes);
    }
    return std::pair(results, bytes);
  };
  check_same(run(50, by_vmap).first, run(50, by_loop).first);
  CHECK(run(4000, by_vmap).second < 3 * run(2000, by_vmap).second);
}

}  // namespace
}  // namespace symgrad::test
