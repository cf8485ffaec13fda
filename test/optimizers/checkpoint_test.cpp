#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <symgrad/autodiff/runtime/session_state.hpp>
#include <thread>

#include "all_optimizers.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

// The graph of test/data/checkpoints/version_1.safetensors, which is this Session after one step.
struct Saved {
  Saved() {
    graph.variable("flags", Tensor::from<bool>({true, false}, {2}));
    graph.variable("nothing", Tensor::from<int>({}, {0, 3}));
    session.initialize_variables();
  }
  std::vector<Doubles> values() const {
    std::vector<Doubles> all;
    for (const Variable& variable : graph.variables()) all.push_back(doubles(session.read(variable)));
    return all;
  }
  void step() { session.run({}, {}, {train}); }

  Graph graph;
  Variable table = graph.variable("table", Tensor::from<float>({1, 2, 3, 4, 5, 6}, {3, 2}));
  Variable scale = graph.variable<double>("größe", {}, init::constant(2));
  Adagrad adagrad{{.learning_rate = 0.5, .initial_accumulator_value = 9}};
  Output noise = random_uniform(graph, Shape{});
  Operation train = count_step(adagrad.minimize(reduce_sum(cast<double>(gather(table, {1, 1}) + 0 * noise)) * scale));
  Session session{graph};
  TemporaryFolder folder;
  std::filesystem::path path = folder / "my model.safetensors";
};

TEST_CASE_METHOD(Saved, "a checkpoint of format version 1 opens whole") {
  restore_checkpoint(session, data_path("checkpoints/version_1.safetensors"));
  check_close(session.read(table), {1, 2, 2.6, 3.6, 5, 6});
  check_close(session.read(*adagrad.get_slot(table, "accumulator")), {9, 9, 25, 25, 9, 9});
  check_close(session.read(*adagrad.get_slot(scale, "accumulator")), {205});
  CHECK(session.read(global_step(graph)).item<std::int64_t>() == 1);
  CHECK(session.run({}, {graph.output("symgrad/run_counter")})[0].item<std::int64_t>() == 1);
  const StateEntry slot = state_report(data_path("checkpoints/version_1.safetensors")).at("table/Adagrad");
  CHECK(std::tuple(slot.owner, slot.slot, slot.of, *slot.rows_touched) ==
        std::tuple("Adagrad", "accumulator", "table", 1));
}

TEST_CASE_METHOD(Saved, "any flipped byte or cut gives DataLoss or does no harm, and changes no variable") {
  step();
  save_checkpoint(session, path);
  const std::vector<Doubles> saved = values();
  const std::string bytes = contents_of(path);
  step();
  const std::vector<Doubles> before = values();
  const std::size_t tensors = bytes.rfind("}}") + 8;
  for (std::size_t i = 0; i < bytes.size(); i += i < tensors ? 7 : 1) {
    INFO(i);
    CHECK_THROWS_AS(restore_checkpoint(session, folder.write("cut", bytes.substr(0, i))), DataLoss);
    std::string flipped = bytes;
    flipped[i] ^= 2;
    folder.write("flipped", flipped);
    try {
      Session other(graph);
      restore_checkpoint(other, folder / "flipped");
      CHECK(i < tensors);  // Only a flip in the header may pass, such as in the name of a slot's owner.
      CHECK(doubles(other.read(*adagrad.get_slot(table, "accumulator"))) == saved[2]);
    } catch (const DataLoss&) {
      CHECK_THROWS_AS(restore_checkpoint(session, folder / "flipped"), DataLoss);
    }
  }
  CHECK(values() == before);
}

TEST_CASE_METHOD(Saved, "one message lists all that does not fit") {
  save_checkpoint(session, path);
  Graph other;
  const Variable fitting = other.variable<double>("größe", {}, init::zeros());
  other.variable<float>("table", {3, 3}, init::zeros());
  other.variable<int>("flags", {2}, init::zeros());
  const Variable extra = other.variable<float>("extra", {}, init::constant(7));
  Session target = started(other);
  CHECK_ERROR(restore_checkpoint(target, path), InvalidArgument, "my model", "\"extra\"", "\"table/Adagrad\"",
              "\"global_step\"", "float32[3, 2] in the file, but float32[3, 3]", "bool[2] in the file, but int32[2]");
  CHECK_ERROR(restore_checkpoint(target, path, {true, true}), InvalidArgument, "mismatched");
  CHECK(target.read(fitting).item<double>() == 0);

  const auto skip_misfits = [](const std::string& name) { return name == "table" || name == "flags" ? "" : name; };
  CHECK_ERROR(restore_checkpoint(target, path, {false, true, skip_misfits}), InvalidArgument, "extra");
  restore_checkpoint(target, path, {true, true, skip_misfits});
  CHECK(target.read(fitting).item<double>() == 2);
  CHECK(target.read(extra).item<float>() == 7);
  CHECK_ERROR(restore_checkpoint(target, folder / "none"), NotFound, "none");
  CHECK_ERROR(save_checkpoint(Session(other), path), FailedPrecondition, this_line(), "größe");
}

TEST_CASE_METHOD(Saved, "a later format version is named") {
  save_checkpoint(session, path);
  Safetensors contents = read_safetensors(path);
  contents.metadata["symgrad.checkpoint"] = "2";
  write_safetensors(path, contents);
  CHECK_ERROR(restore_checkpoint(session, path), DataLoss, "format version \"2\"");
}

TEST_CASE("weights from Python load, widened and under other names") {
  Graph graph;
  const Variable half = graph.variable<float>("net/half", {2, 2}, init::normal(1));
  const Variable brain = graph.variable<double>("net/brain", {3}, init::zeros());
  const Variable count = graph.variable<std::int64_t>("net/count", {}, init::zeros());
  Session session(graph);
  restore_checkpoint(session, data_path("checkpoints/from_python.safetensors"),
                     {.name_in_file = [](const std::string& name) { return "model." + name.substr(4); }});
  check_close(session.read(half), {1, -2.5, 0.125, 65504}, 0);
  check_close(session.read(brain), {0, 3, -0x1p100}, 0);
  CHECK(session.read(count).item<std::int64_t>() == 7);
}

TEST_CASE("restored slots store only the rows that were touched") {
  Graph graph;
  const Variable table = graph.variable<float>("table", {3000, 50}, init::normal(1));
  RMSProp optimizer({.learning_rate = 0.1});
  const Operation train = optimizer.minimize(reduce_sum(gather(table, {0, 1310, 2999})));
  Session session = started(graph);
  session.run({}, {}, {train});
  const TemporaryFolder folder;
  save_checkpoint(session, folder / "saved");
  Session restored(graph);
  restore_checkpoint(restored, folder / "saved");
  for (const Variable& slot : optimizer.variables()) {
    CHECK(detail::SessionAccess::state(restored).storage_of(detail::Handles::node(slot)).stored_rows() == 3);
    CHECK(detail::same_bits(restored.read(slot), session.read(slot)));
  }
}

TEST_CASE_METHOD(Saved, "a folder keeps the last checkpoints, and finds the newest whole one") {
  const CheckpointFolder checkpoints(folder / "a" / "b", {.keep = 2});
  CHECK(!checkpoints.restore_newest(session));
  for (const int number : {8, 9, 10}) checkpoints.save(session, number);
  for (const char* other : {"checkpoint-007.safetensors", "checkpoint-3.safetensors.bak", "notes"})
    folder.write(std::string("a/b/") + other, "x");
  const std::vector<Doubles> saved = values();
  step();
  const std::filesystem::path last = checkpoints.save(session, 100);
  REQUIRE(checkpoints.list().size() == 2);
  CHECK(std::distance(std::filesystem::directory_iterator(folder / "a/b"), {}) == 5);
  CHECK(checkpoints.newest()->path == last);

  std::filesystem::resize_file(last, 100);
  CHECK(checkpoints.restore_newest(session)->step == 10);
  CHECK(values() == saved);
  std::filesystem::resize_file(checkpoints.list()[0].path, 0);
  CHECK_ERROR(checkpoints.newest(), DataLoss, "no checkpoint here is whole", "checkpoint-10.", "checkpoint-100.");
  CHECK(std::filesystem::exists(checkpoints.save(session, 1)));
  CHECK_ERROR(CheckpointFolder("x", {.keep = 0}), InvalidArgument, "keep");
}

TEST_CASE("a process that is killed while it saves leaves a whole file") {
  Graph graph;
  const Variable table = graph.variable<float>("table", {300'000}, init::zeros());
  const TemporaryFolder folder;
  Session session(graph, {.threads = 1});
  session.initialize_variables();
  save_checkpoint(session, folder / "saved");
  const auto keep_saving = [&]() noexcept {
    for (int value = 1;; ++value) {
      session.write(table, std::vector<float>(300'000, static_cast<float>(value)));
      save_checkpoint(session, folder / "saved");
    }
  };
  for (int round = 0; round < 20; ++round) {
    const pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) keep_saving();
    std::this_thread::sleep_for(std::chrono::microseconds(1700 * round));
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    restore_checkpoint(session, folder / "saved");
    const Doubles ends = doubles(session.read_rows(table, {0, 299'999}));
    CHECK(ends[0] == ends[1]);
  }
}

}  // namespace
}  // namespace symgrad::test
