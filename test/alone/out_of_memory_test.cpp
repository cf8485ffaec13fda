// Fails the allocations of an action one at a time: those of operator new, and the mappings of tensors and of machine
// code. Long actions fail at a sample of their allocations, unless SYMGRAD_TEST_ALL_ALLOCATIONS is set.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <symgrad/autodiff/io/state_value.hpp>

#include "counted_new.hpp"
#include "support/emitter.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace {

constinit std::atomic<std::int64_t> mappings = 0;
constinit std::atomic<std::int64_t> failing_mapping = -1;

bool next_mapping_fails() {
  if (mappings++ != failing_mapping) return false;
  errno = ENOMEM;
  return true;
}

}  // namespace

extern "C" void* mmap(void* address, size_t bytes, int access, int flags, int file, off_t offset) noexcept {
  if (next_mapping_fails()) return MAP_FAILED;
  return reinterpret_cast<void*>(syscall(SYS_mmap, address, bytes, access, flags, file, offset));
}
extern "C" int mprotect(void* address, size_t bytes, int access) noexcept {
  return next_mapping_fails() ? -1 : static_cast<int>(syscall(SYS_mprotect, address, bytes, access));
}

namespace symgrad::test {
namespace {

using Action = std::function<void()>;

bool runs_out_of_memory(const Action& action) try {
  action();
  return false;
} catch (const std::bad_alloc&) {
  return true;
} catch (const ResourceExhausted&) {
  return true;
}

// Fails allocation `number` of `action`, counted from 0. False if the action succeeds all the same.
bool fails_at(std::int64_t number, const Action& action) {
  failing_allocation = allocations + number;
  const bool has_failed = runs_out_of_memory(action);
  failing_allocation = -1;
  return has_failed;
}

// Each try makes a `Trial` with `start()`, fails an allocation in its `act()`, calls `check_unchanged()` and `act()`
// again if the failure surfaced, and then calls `check_done()`.
template <class Start>
void fail_each_allocation(const Start& start) {
  std::int64_t total = 0;
  for (int warm_up = 0; warm_up < 2; ++warm_up) {
    auto trial = start();
    const std::int64_t first = allocations;
    trial.act();
    total = allocations - first;
  }
  constexpr std::int64_t sample_size = 150;
  const std::int64_t stride = std::getenv("SYMGRAD_TEST_ALL_ALLOCATIONS") != nullptr ? 1 : total / sample_size + 1;
  std::int64_t failures = 0;
  for (std::int64_t number = 0; number < total; number += stride) {
    INFO("allocation " << number << " of " << total);
    auto trial = start();
    if (fails_at(number, [&] { trial.act(); })) {
      ++failures;
      trial.check_unchanged();
      trial.act();
    }
    trial.check_done();
  }
  // A sort, for one, does without the memory that it is refused.
  CHECK(failures > total / stride * 8 / 10);
}

struct Trial {
  Action act;
  Action check_done;
  Action check_unchanged = [] {};
};

// A function of a matrix x with two columns, for each part of the compiler and each transform.
struct Program {
  const char* name;
  Output (*build)(const Output& x);
};

Output traced_row(const Output& row) {
  const std::vector<Real> v = to_reals(row);
  return where(v[0] > v[1], sin(v[0]) * v[1], hypot(v[0], v[1])).output(row.graph());
}

Output with_gradient(const Output& y, const Output& x) { return gradients(y, {x})[0] + reduce_sum(y); }

Output scalar_loop(const Output& x) {
  const auto step = [](const Outputs& c, const Outputs& row) { return ScanResult{{sin(c[0]) * row[0][1]}, {}}; };
  return with_gradient(scan(step, {0.5}, {x}).carry[0], x);
}

Output branch_in_loop(const Output& x) {
  const auto step = [&](const Outputs& c) {
    return cond(c[0] > 1, [&] { return Outputs{c[0] / 2}; }, [&] { return Outputs{c[0] - reduce_max(x)}; });
  };
  return while_loop([](const Outputs& c) { return c[0] > 0; }, step, {reduce_sum(x * x)})[0];
}

Output loop_of_plans(const Output& x) {
  const auto step = [](const Outputs& c, const Outputs& row) {
    return ScanResult{{c[0] + reduce_sum(unique(row[0]).values)}, {}};
  };
  return scan(step, {0.0}, {x}).carry[0];
}

const std::vector<Program> programs = {
    {"regions", [](const Output& x) { return with_gradient(log_softmax(tanh(x)), x); }},
    {"a loop over scalars", scalar_loop},
    {"a branch in a loop", branch_in_loop},
    {"a loop whose steps are plans", loop_of_plans},
    {"Reals under vmap",
     [](const Output& x) { return vmap([](const Outputs& row) { return Outputs{traced_row(row[0])}; }, {x})[0]; }},
    {"small values",
     [](const Output& x) { return solve(outer(x[0], x[1]) + eye(x.graph(), 2, DType::float64), x[1]); }},
    {"a sparse Hessian",
     [](const Output& x) {
       const Output row = x[0];
       return sparse_hessian(traced_row(row), row).values;
     }},
    {"a root", [](const Output& x) { return find_root([&](const Output& y) { return y * y - x[0][0]; }, x[1][0]); }},
    {"an ODE",
     [](const Output& x) {
       return solve_ode([](const Output& /*t*/, const Output& y) { return -y; }, x[0], {0.0, 0.1});
     }},
    {"factorisations", [](const Output& x) { return svd(tile(x, {2, 5})).s[0] + qr(tile(x, {2, 5})).r[0][0]; }},
    {"attention in bfloat16",
     [](const Output& x) {
       const Output rows = cast(x, DType::bfloat16);
       return cast<double>(attention(rows, rows, sort(rows, 0), {.causal = true}));
     }},
    {"a convolution",
     [](const Output& x) {
       const Output images = reshape(tile(x, {4, 8}), {1, -1, 4, 16});
       const Output filter = broadcast_to(reduce_max(x), {3, 3, 16, 16});
       return max_pool(tanh(2 * conv2d(images, filter, {.padding = Padding::same}))) + reduce_sum(x * x);
     }},
};

Tensor rows_to_feed(int count) {
  std::mt19937 random(1);
  return random_tensor(random, DType::float64, {count, 2}, 0.5, 1.5);
}

Tensor result_of(const Output& y, const Tensor& rows) {
  return Session(y.graph(), {.threads = 1}).run({{y.graph().output("x"), rows}}, {y})[0];
}

Output new_input() { return Graph().placeholder<double>("x", {any, 2}); }

TEST_CASE("each allocation may fail while a graph is built, and building it again works") {
  const Program program = GENERATE(from_range(programs));
  INFO(program.name);
  const Tensor rows = rows_to_feed(5);
  const Tensor expected = result_of(program.build(new_input()), rows);
  fail_each_allocation([&] {
    const auto y = std::make_shared<Output>();
    return Trial{[&, y, x = new_input()] { *y = program.build(x); },
                 [&, y] { REQUIRE(detail::same_bits(result_of(*y, rows), expected)); }};
  });
}

TEST_CASE("each allocation may fail while a plan is compiled or bound again, and the next call works") {
  const Program program = GENERATE(from_range(programs));
  const bool is_first = GENERATE(true, false);
  INFO(program.name << (is_first ? ", compiled" : ", bound again"));
  const Output x = new_input();
  const Output y = program.build(x);
  const Tensor few_rows = rows_to_feed(3);
  const Tensor rows = rows_to_feed(21);
  const Tensor expected = result_of(y, rows);
  fail_each_allocation([&] {
    Session session(x.graph(), {.threads = 1});
    if (!is_first) session.run({{x, few_rows}}, {y});
    const auto result = std::make_shared<Tensor>();
    return Trial{[&, session, result]() mutable { *result = session.run({{x, rows}}, {y})[0]; },
                 [&, result] { REQUIRE(detail::same_bits(*result, expected)); }};
  });
}

TEST_CASE("a kernel whose pages cannot be mapped or made executable is interpreted, with the same bits") {
  const Program program = GENERATE(from_range(programs));
  INFO(program.name);
  const Output y = program.build(new_input());
  const Tensor rows = rows_to_feed(21);
  const std::int64_t first = mappings;
  const Tensor expected = result_of(y, rows);
  const std::int64_t total = mappings - first;
  CHECK(total >= (has_emitter() ? 2 : 0));
  for (std::int64_t number = 0; number < total; ++number) {
    INFO("mapping " << number << " of " << total);
    Session session(y.graph(), {.threads = 1});
    Tensor result;
    const Action run = [&] { result = session.run({{y.graph().output("x"), rows}}, {y})[0]; };
    failing_mapping = mappings + number;
    if (runs_out_of_memory(run)) run();  // That mapping was for tensors.
    failing_mapping = -1;
    REQUIRE(detail::same_bits(result, expected));
  }
}

// As small as a step with sparse and dense slots and a random op can be, since each of its allocations is a run.
struct Small {
  Small() {
    const Variable table = graph.variable<float>("table", {9, 2}, init::constant(1));
    const Variable scale = graph.variable<float>("scale", {}, init::constant(2));
    const Output rows = gather(table, ids);
    loss = reduce_sum(rows * scale * random_uniform(graph, Shape{}));
    train = Momentum({.learning_rate = 0.1}).minimize(loss);
  }
  Session start() const {
    Session session(graph, {.threads = 1});
    session.initialize_variables();
    return session;
  }
  void step(Session& session, const std::vector<int>& batch) const { session.run({{ids, batch}}, {loss}, {*train}); }
  static Doubles state_of(const Session& session) {
    Doubles all;
    const detail::Snapshot snapshot(session);
    for (const detail::StateValue& value : snapshot.values()) {
      const Tensor tensor = detail::allocate_tensor(value.dtype, value.shape);
      value.read(0, tensor.size(), detail::bytes_of(tensor));
      std::ranges::copy(doubles(tensor), std::back_inserter(all));
    }
    return all;
  }

  Graph graph;
  Output ids = graph.placeholder<int>("ids", {any});
  Output loss;
  std::optional<Operation> train;
};

TEST_CASE_METHOD(Small, "each allocation of a step may fail: nothing changes, and the next step works") {
  // The first step compiles, and makes room for the slots. A later one binds a larger batch, and copies a held table.
  const bool is_first = GENERATE(true, false);
  const std::vector<int> batch = {1, 7, 1, 3, 4, 5, 8};
  const auto prepared = [&] {
    Session session = start();
    if (!is_first) step(session, {1, 2});
    return std::pair(session, session.read(graph.variables()[0]));
  };
  Session reference = prepared().first;
  const Doubles before = state_of(reference);
  step(reference, batch);
  const Doubles after = state_of(reference);

  fail_each_allocation([&] {
    auto pair = prepared();
    return Trial{[&, pair]() mutable { step(pair.first, batch); },
                 [&, pair] { REQUIRE(state_of(pair.first) == after); },
                 [&, pair] { REQUIRE(state_of(pair.first) == before); }};
  });
}

TEST_CASE_METHOD(Small, "each allocation of saving or restoring a checkpoint may fail, and nothing is half done") {
  const TemporaryFolder folder;
  const bool is_sharded = GENERATE(false, true);
  const std::filesystem::path path = folder / (is_sharded ? "saved.safetensors.index.json" : "saved");
  const SaveOptions options = {.max_shard_bytes = is_sharded ? std::optional<std::int64_t>(100) : std::nullopt};
  Session trained = start();
  step(trained, {1, 2});
  const Doubles before = state_of(start());
  const Doubles after = state_of(trained);
  const auto stored = [&] {
    Session session = start();
    restore_checkpoint(session, path);
    return state_of(session);
  };
  fail_each_allocation([&] {
    save_checkpoint(start(), path, options);
    return Trial{[&] { save_checkpoint(trained, path, options); }, [&] { REQUIRE(stored() == after); },
                 [&] { REQUIRE(stored() == before); }};
  });
  fail_each_allocation([&] {
    Session session = start();
    return Trial{[&, session]() mutable { restore_checkpoint(session, path); },
                 [&, session] { REQUIRE(state_of(session) == after); },
                 [&, session] { REQUIRE(state_of(session) == before); }};
  });
}

TEST_CASE("each allocation of exporting or importing an ONNX model may fail, and nothing is half done") {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder / "model.onnx";
  const Output x = new_input();
  const Output y = branch_in_loop(softmax(x)).named("y");
  const Tensor rows = rows_to_feed(5);
  const Doubles expected = doubles(result_of(y, rows));
  const auto check = [&](const Graph& graph) { check_close(result_of(graph.output("y"), rows), expected, 1e-12, 0); };
  fail_each_allocation([&] {
    std::filesystem::remove(path);
    return Trial{[&] { export_onnx(path, y.graph(), {.outputs = {y}}); }, [&] { check(import_onnx(path)); },
                 [&] { REQUIRE(folder.entries() == 0); }};
  });
  fail_each_allocation([&] {
    Graph graph;
    return Trial{[&, graph] { import_onnx(path, {.into = graph}); }, [&, graph] { check(graph); },
                 [graph] { REQUIRE(graph.nodes().empty()); }};
  });
}

TEST_CASE("LBFGS changes all of its variables or none") {
  Graph graph;
  const Variable a = graph.variable<double>("a", {}, init::constant(1));
  const Variable b = graph.variable<double>("b", {}, init::constant(2));
  const LBFGS lbfgs(square(a) + square(b), {.max_iterations = 1});
  const auto start = [&] {
    Session session(graph, {.threads = 1});
    session.initialize_variables();
    return session;
  };
  Session reference = start();
  const Doubles before = Small::state_of(reference);
  lbfgs.minimize(reference);
  reference = start();
  const std::int64_t first = allocations;
  lbfgs.minimize(reference);
  const std::int64_t total = allocations - first;
  // It stores its results at the end.
  for (std::int64_t number = total - 30; number < total; ++number) {
    Session session = start();
    REQUIRE(fails_at(number, [&] { lbfgs.minimize(session); }));
    REQUIRE(Small::state_of(session) == before);
  }
}

}  // namespace
}  // namespace symgrad::test
