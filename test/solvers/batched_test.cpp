#include "support/evaluation.hpp"

namespace symgrad::test {
namespace {

struct Batched : Evaluation {
  Batched() { dtype = DType::float64; }

  /// Compares `vmap` with a scan over the rows: the value, and derivatives that are taken outside and inside it.
  void check_rows(const std::function<Output(const Output&)>& function, const Output& rows, const Output& shared) {
    const auto with_slope = [&](const Outputs& row) {
      const Output y = function(row[0]);
      return Outputs{y, slope(sin(y), row[0]), jvp(y, {row[0]}, {row[0]})};
    };
    const auto step = [&](const Outputs&, const Outputs& row) { return ScanResult{{}, with_slope(row)}; };
    Outputs fetches;
    for (const Outputs& all : {vmap(with_slope, {rows}), scan(step, {}, {rows}).ys}) {
      fetches.insert(fetches.end(), all.begin(), all.end());
      fetches.insert(fetches.end(), {slope(sin(all[0]), rows), slope(all[0], shared), slope(all[1], shared)});
    }
    Session session(graph);
    session.initialize_variables();
    const auto out = session.run({}, fetches);
    for (std::size_t i = 0; i < out.size() / 2; ++i) {
      INFO("fetch " << i);
      check_close(out[i], doubles(out[i + out.size() / 2]), 1e-8, 1e-9);
    }
  }
};

TEST_CASE_METHOD(Batched, "find_root works in vmap, where rows end at different times") {
  const Output shared = value({1}, {});
  const auto root = [&](const Output& a) { return find_root([&](const Output& x) { return shared * x * x - a; }, a); };
  check_rows(root, value({1, 1e6, 0.3}), shared);
  const auto coupled = [&](const Output& b) {
    return find_root([&](const Output& x) { return atan(cumsum(x, 0)) + shared * x - b; }, b);
  };
  check_rows(coupled, value({0, 0, 3, -2, 40, 1}, {3, 2}), shared);
}

TEST_CASE_METHOD(Batched, "a row that is done does not fail for its singular Jacobian") {
  const auto root = [](const Outputs& a) {
    return Outputs{find_root([&](const Output& x) { return x * reduce_sum(x) - a[0]; }, a[0])};
  };
  check_unexported(vmap(root, {value({0, 0, 2, 2}, {2, 2})})[0], {0, 0, 1, 1});
  CHECK_ERROR(run(vmap(root, {value({2, 2, 1, -1}, {2, 2})})[0]), InvalidArgument, "find_root", "singular");
}

TEST_CASE_METHOD(Batched, "solve_ode works in vmap, where rows take different steps") {
  const Output shared = value({0.5}, {});
  const auto pendulum = [&](const Output&, const Output& y) { return stack({y[1], -sin(y[0]) - shared * y[1]}); };
  const Output start = value({1, 0});
  SECTION("for each start") {
    check_rows([&](const Output& y) { return solve_ode(pendulum, y, {0, 1, 3}); }, value({0, 0, 1, 0, 2, 9}, {3, 2}),
               shared);
  }
  SECTION("with a result that is changed in place") {
    const Output times = range(value({0}, {}), 25) / 5;
    check_rows([&](const Output& y) { return solve_ode(pendulum, y, times); }, value({0, 0, 2, 9}, {2, 2}), shared);
  }
  SECTION("for each list of times") {
    check_rows([&](const Output& t) { return solve_ode(pendulum, start, t); }, value({0, 0, 0, 1, 2, 9}, {2, 3}),
               shared);
  }
  SECTION("for each parameter") {
    const auto solved = [&](const Output& rate) {
      return solve_ode([&](const Output& t, const Output& y) { return rate * pendulum(t, y); }, start, {0, 1, 3});
    };
    check_rows(solved, value({0, 1, 5}), shared);
  }
}

}  // namespace
}  // namespace symgrad::test
