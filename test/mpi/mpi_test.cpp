// Every rank of a job runs these tests, in the same order.
#include <csignal>
#include <cstdlib>
#include <symgrad/autodiff/graph/engine.hpp>
#include <symgrad/mpi.hpp>

#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

const mpi::World& world() {
  static const mpi::World all;
  return all;
}

bool is_last_rank() { return world().rank() == world().size() - 1; }

// A sparse table and dense weights of both dtypes.
struct Replica {
  Replica(bool is_parallel, std::uint64_t seed, std::int64_t rows = 40) : graph({.seed = seed}) {
    const Output looked_up = layers::Embedding("words", rows, 5, {init::normal(1), DType::float64})(ids);
    const Output logits = layers::Dense("output", 3)(looked_up);
    const Variable narrow = graph.variable<float>("narrow", {2}, init::constant(1));
    const Output loss =
        reduce_mean(sparse_softmax_cross_entropy(logits, labels)) + cast<double>(reduce_sum(square(narrow)));
    train =
        is_parallel ? mpi::DataParallel(world(), adam, {.weight = dim(labels, 0)}).minimize(loss) : adam.minimize(loss);
    if (!is_parallel || world().rank() == 0) session.initialize_variables();
    if (is_parallel) world().broadcast_variables(session);
  }

  void step(const std::vector<int>& batch) {
    std::vector<int> classes;
    for (const int id : batch) classes.push_back(id % 3);
    session.run({{ids, batch}, {labels, classes}}, {}, {*train});
  }
  Doubles values(DType dtype = DType::float64) const {
    Doubles all;
    for (const Variable& variable : graph.variables()) {
      if (variable.dtype() == dtype) std::ranges::copy(doubles(session.read(variable)), std::back_inserter(all));
    }
    return all;
  }

  Graph graph;
  Output ids = graph.placeholder<int>("ids", {any});
  Output labels = graph.placeholder<int>("labels", {any});
  Adam adam{{.learning_rate = 0.05}};
  std::optional<Operation> train;
  Session session{graph, {.threads = 1}};
};

void check_same_bits_everywhere(const Doubles& values) {
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double));
  const auto hash = static_cast<double>(std::hash<std::string_view>()(bytes) >> 20);
  CHECK(hash == world().sum(world().rank() == 0 ? hash : 0));
}

TEST_CASE("ranks with unequal shares match one process on the whole batch") {
  Replica whole(false, 1);
  Replica part(true, 1 + world().rank());
  std::mt19937 random(1);
  for (int step = 0; step < 8; ++step) {
    std::vector<int> all;
    std::vector<int> own;
    for (int rank = 0; rank < world().size(); ++rank) {
      // Each rank meets an empty share, and one of a single example, for which it compiles another plan.
      std::vector<int> share(world().size() == 1 ? 3 : (step + 3 * rank) % 7);
      for (int& id : share) id = static_cast<int>(random() % 12);
      all.insert(all.end(), share.begin(), share.end());
      if (rank == world().rank()) own = share;
    }
    whole.step(all);
    part.step(own);
  }
  check_close(part.values(), whole.values(), 1e-9, 1e-12);
  check_close(part.values(DType::float32), whole.values(DType::float32), 1e-5);
  check_same_bits_everywhere(part.values());
  check_same_bits_everywhere(part.values(DType::float32));
}

TEST_CASE("the bytes sent follow the rows touched, not the table") {
  const auto bytes_of_step = [](std::int64_t rows, const std::vector<int>& batch) {
    Replica replica(true, 1, rows);
    const std::int64_t before = world().bytes_sent();
    replica.step(batch);
    return world().bytes_sent() - before;
  };
  CHECK(bytes_of_step(10, {1, 2}) == bytes_of_step(20'000, {1, 2, 2, 1}));
  CHECK(bytes_of_step(10, {1, 2, 3}) - bytes_of_step(10, {1, 2}) == 5 * sizeof(double) + sizeof(int));
}

TEST_CASE("a step leaves all ranks with the same moving averages of a batch norm") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  const bool accumulates = GENERATE(false, true);
  Graph graph;
  const Output x = graph.placeholder("x", dtype, {any, 1});
  const layers::BatchNorm norm("norm", {.momentum = 0.5});
  const Output loss = reduce_mean(exp(norm(x, true)));
  GradientDescent descent({0.1});
  mpi::DataParallel parallel(world(), descent, {.weight = 1 + world().rank()});
  const GradientAccumulator sums(descent.compute_gradients(loss));
  const Operation train =
      accumulates ? descent.apply_gradients(parallel.average(sums.take())) : parallel.minimize(loss);
  Session session(graph, {.threads = 1});
  session.initialize_variables();

  // Rank r has a mean of r + 1 and a variance of its square, and a weight of r + 1 too.
  const double own = 1 + world().rank();
  const double mean = world().sum(own * own) / world().sum(own);
  const double variance = world().sum(own * own * own) / world().sum(own);
  const std::vector<Feed> batch = {{x, tensor_of(dtype, {0, 2 * own}, {2, 1})}};
  for (const double kept : {0.5, 0.25}) {
    if (accumulates) session.run(batch, {}, {sums.add()});
    session.run(batch, {}, {train});
    check_close(session.read(norm.variable("moving_mean")), {(1 - kept) * mean});
    check_close(session.read(norm.variable("moving_variance")), {kept + (1 - kept) * variance});
    for (const Variable& variable : norm.variables()) check_same_bits_everywhere(doubles(session.read(variable)));
  }
}

TEST_CASE("a lazy step leaves the rows of a rank of weight 0 alone") {
  Graph graph;
  const Output weight = graph.placeholder<double>("weight", {});
  const Variable table = graph.variable<double>("table", {world().size()}, init::zeros());
  Momentum momentum({.learning_rate = 1, .momentum = 0.5, .lazy = true});
  const Operation train = mpi::DataParallel(world(), momentum, {weight}).minimize(gather(table, {world().rank()}));
  Session session(graph, {.threads = 1});
  session.initialize_variables();
  session.run({{weight, 1}}, {}, {train});
  session.run({{weight, is_last_rank() ? 1 : 0}}, {}, {train});
  Doubles expected(world().size(), -1.0 / world().size());
  expected.back() = 1.5 * expected.back() - 1;
  check_close(session.read(table), expected);
}

// The last rank fails in `action`, and the others must hear why.
void check_all_throw(const std::function<void()>& action, const char* cause) {
  if (is_last_rank()) {
    CHECK_ERROR(action(), InvalidArgument, cause);
  } else {
    CHECK_ERROR(action(), mpi::RankFailed, fmt::format("rank {} failed", world().size() - 1), cause);
  }
}

// A write whose check comes after every exchange.
const OpDef& refusing_write() {
  const auto prepare = [](PrepareContext& c) {
    c.check([](const Task& task) {
      if (*task.input<bool>(1)) task.fail("refused at the last moment");
    });
    c.serial(0, [](const Task& task) { ++*task.output<double>(0); });
  };
  static const OpDef op = {.name = "RefusingWrite",
                           .signature = "ref: T, refuses: bool -> out: T",
                           .infer = same_as_input,
                           .prepare = prepare,
                           .pure = false,
                           .engine = detail::Engine{.writes = {.variables = [](const NodeContext&) { return 1; }}}};
  return op;
}

TEST_CASE("if one rank's step fails, all throw and none commits") {
  Replica r(true, 1);
  const Variable count = r.graph.variable("count", Tensor::scalar(0.0));
  const Output refuses = r.graph.placeholder<bool>("refuses", {});
  Callable step =
      r.session.prepare({r.ids, r.labels, refuses}, {}, {*r.train, apply_op(refusing_write(), {count, refuses})[0]});
  r.session.initialize_variables();
  const std::vector<int> good = {1};
  step(good, good, false);
  const Doubles before = r.values();

  check_all_throw([&] { r.step({is_last_rank() ? 99 : 1}); }, "99");
  check_all_throw([&] { is_last_rank() ? step(std::vector<float>{1}, good, false) : step(good, good, false); },
                  "float32");
  check_all_throw([&] { step(good, good, is_last_rank()); }, "last moment");
  CHECK_ERROR(r.step({}), InvalidArgument, "weights of all ranks are 0");
  CHECK(r.values() == before);

  step(good, good, false);
  CHECK(r.values() != before);
  check_same_bits_everywhere(r.values());
}

TEST_CASE("a failure on the first rank, and ranks that are out of step, are errors everywhere") {
  CHECK_ERROR(world().on_first_rank([] { throw NotFound("no such thing"); }), Error, "no such thing");
  Graph graph;
  graph.variable<float>("v", {1 + world().rank()}, init::zeros());
  Session session(graph);
  CHECK_ERROR(world().broadcast_variables(session), Error, "uninitialized");
  session.initialize_variables();
  if (world().size() > 1) CHECK_ERROR(world().broadcast_variables(session), mpi::RankFailed, "out of step");
  CHECK(world().sum(1) == world().size());
}

// test/project/mpi_resume.sh runs this one, and has it killed.
TEST_CASE("job", "[.]") {
  const CheckpointFolder folder(std::getenv("SYMGRAD_TEST_FOLDER"));
  Replica replica(true, 1);
  double done = 0;
  world().on_first_rank(
      [&] { done = static_cast<double>(folder.restore_newest(replica.session).value_or(Checkpoint{}).step); });
  world().broadcast_variables(replica.session);
  for (auto step = static_cast<int>(world().sum(done)); step < 10;) {
    if (step == 7 && is_last_rank() && std::getenv("SYMGRAD_TEST_KILL") != nullptr) std::raise(SIGKILL);
    replica.step({step, step + world().rank(), 2 * step});
    if (++step % 5 == 0) world().on_first_rank([&] { folder.save(replica.session, step); });
  }
}

}  // namespace
}  // namespace symgrad::test
