// Blocking kernels hold the threads at known points, so that no test depends on timing.
#include <future>
#include <semaphore>
#include <set>
#include <thread>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

/// An op that passes its input on, once the test lets it.
struct Pause {
  Output operator()(const Output& x) const { return apply_op(op, {x})[0]; }

  std::binary_semaphore reached{0};
  std::binary_semaphore released{0};
  OpDef op = {.name = "Pause",
              .signature = "x: float32 -> y: float32",
              .infer = same_as_input,
              .prepare = plain_kernel([this](const KernelCall& k) {
                reached.release();
                released.acquire();
                std::ranges::copy(k.input<float>(0), k.output<float>(0).begin());
              }),
              .pure = false};
};

struct Served {
  Session start(SessionOptions options = {.threads = 2}) const {
    Session session(graph, options);
    session.initialize_variables();
    return session;
  }
  static float first(const std::vector<Tensor>& results) { return results[0].values<float>()[0]; }

  Pause pause;
  Graph graph;
  Variable weight = graph.variable<float>("weight", {300}, init::constant(1));
  Output doubled = weight * 2;
};

TEST_CASE_METHOD(Served, "readers go on while a step computes, and see the values from before it") {
  const Variable untouched = graph.variable<float>("untouched", {300}, init::constant(3));
  const Output noisy = weight + random_uniform(graph, {300});
  const Output other = untouched * weight;
  const Operation step = assign_add(weight, pause(noisy * 0 + 4));
  Session session = start();
  const TemporaryFolder folder;
  auto training = std::async(std::launch::async, [&] { session.run({}, {}, {step}); });
  pause.reached.acquire();
  CHECK(first(session.run({}, {doubled})) == 2);
  CHECK(first(session.run({}, {other})) == 3);
  CHECK(first(session.run({}, {noisy})) < 2);
  const Tensor held = session.read(weight);
  save_checkpoint(session, folder / "saved");
  pause.released.release();
  training.get();
  CHECK(doubles(held) == Doubles(300, 1));
  CHECK(first(session.run({}, {doubled})) == 10);
  restore_checkpoint(session, folder / "saved");
  CHECK(first(session.run({}, {doubled})) == 2);
}

TEST_CASE_METHOD(Served, "a checkpoint from the middle of a step resumes with that step's random values") {
  const Output drawn = random_uniform(graph, {300});
  const Operation step = assign_add(weight, pause(drawn));
  Session session = start();
  const TemporaryFolder folder;
  auto training = std::async(std::launch::async, [&] { return session.run({}, {drawn}, {step})[0]; });
  pause.reached.acquire();
  save_checkpoint(session, folder / "saved");
  pause.released.release();
  Session resumed = start();
  restore_checkpoint(resumed, folder / "saved");
  CHECK(doubles(resumed.run({}, {drawn})[0]) == doubles(training.get()));
}

TEST_CASE_METHOD(Served, "a commit waits for a long reader, but brief readers do not wait with it") {
  const Output slow = pause(weight) + weight;
  const Output step = assign_add(weight, 1);
  Session session = start();
  auto reading = std::async(std::launch::async, [&] { return first(session.run({}, {slow})); });
  pause.reached.acquire();
  auto training = std::async(std::launch::async, [&] { session.run({}, {}, {step}); });
  for (int i = 0; i < 30; ++i) {
    CHECK(training.wait_for(std::chrono::milliseconds(1)) == std::future_status::timeout);
    CHECK(session.read_rows(weight, {0}).item<float>() == 1);
  }
  pause.released.release();
  training.get();
  CHECK(reading.get() == 2);
  CHECK(first(session.run({}, {doubled})) == 4);
}

TEST_CASE_METHOD(Served, "neither readers nor writers starve, and every reader sees whole steps") {
  constexpr int calls = 300;
  const Variable mirror = graph.variable<float>("mirror", {300}, init::constant(-1));
  const Output balance = reduce_sum(abs(weight + mirror));
  const Operation step = group({assign_add(weight, 1), assign_sub(mirror, 1)});
  Session session = start();
  // Each thread goes on until all have made their calls.
  std::atomic<int> unfinished = 6;
  const auto repeat = [&](Callable call) {
    return std::async(std::launch::async, [&, call]() mutable {
      std::pair<int, float> count_and_errors = {};
      for (int& count = count_and_errors.first; unfinished > 0;) {
        count_and_errors.second += first(call()) + session.read(weight).values<float>()[0] * 0;
        if (++count == calls) --unfinished;
      }
      return count_and_errors;
    });
  };
  std::vector<std::future<std::pair<int, float>>> threads;
  for (int i = 0; i < 6; ++i)
    threads.push_back(repeat(session.prepare({}, {balance}, std::vector(i < 2 ? 1 : 0, step))));
  int steps = 0;
  for (int i = 0; i < 6; ++i) {
    const auto [count, errors] = threads[i].get();
    CHECK(errors == 0);
    steps += i < 2 ? count : 0;
  }
  CHECK(session.read(weight).values<float>()[0] == static_cast<float>(1 + steps));
}

TEST_CASE_METHOD(Served, "readers that draw random values never draw the same") {
  const Output drawn = random_uniform(graph, Shape{}, DType::float64) + cast<double>(reduce_sum(weight)) * 0;
  const Operation step = assign_add(weight, 1);
  Session session = start();
  const auto draw = [&](const std::vector<Operation>& targets) {
    return std::async(std::launch::async, [call = session.prepare({}, {drawn}, targets)]() mutable {
      Doubles values(200);
      for (double& value : values) value = call()[0].item<double>();
      return values;
    });
  };
  std::future<Doubles> threads[] = {draw({}), draw({}), draw({step})};
  std::set<double> together;
  for (auto& thread : threads) std::ranges::copy(thread.get(), std::inserter(together, together.end()));
  Callable alone = start().prepare({}, {drawn});
  std::set<double> expected;
  for (int i = 0; i < 600; ++i) expected.insert(alone()[0].item<double>());
  CHECK(expected.size() == 600);
  CHECK(together == expected);
}

TEST_CASE_METHOD(Served, "a Session's seed gives it first values and random streams of its own") {
  const Variable random = graph.variable<float>("random", {4}, init::normal(1));
  const Output drawn = random_normal(graph, {4});
  std::set<Doubles> seen;
  for (const std::optional<std::uint64_t> seed : {std::optional<std::uint64_t>(), {0}, {1}, {2}}) {
    Session session = start({.seed = seed});
    Session twin = start({.threads = 1, .seed = seed});
    CHECK(doubles(session.read(random)) == doubles(twin.read(random)));
    seen.insert(doubles(session.read(random)));
    for (int run = 0; run < 3; ++run) {
      const Doubles values = doubles(session.run({}, {drawn})[0]);
      CHECK(values == doubles(twin.run({}, {drawn})[0]));
      seen.insert(values);
    }
  }
  CHECK(seen.size() == 16);
}

TEST_CASE_METHOD(Served, "a watch's callback may read its Session, but not change it") {
  const Operation step = assign(weight, doubled);
  const std::vector<Operation> targets(GENERATE(0, 1), step);
  Session session = start();
  std::function<void()> action = [&] { CHECK(doubles(session.read(weight)) == Doubles(300, 1)); };
  RunOptions options;
  debug::add_debug_tensor_watch(options, doubled.node().name(), {.callback = [&](const auto&...) { action(); }});
  session.run({}, {doubled}, targets, options);
  action = [&] { session.write(weight, std::vector<float>(300)); };
  CHECK_ERROR(session.run({}, {doubled}, targets, options), FailedPrecondition, "cannot change the variables");
}

}  // namespace
}  // namespace symgrad::test
