#include <cstdlib>

#include "all_optimizers.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

// With dropout, a schedule, clipping, a moving average, and sums that are half full after 5 steps.
void train_and_save(const std::string& kind, bool lazy, const CheckpointFolder& folder, int last_step) {
  const BagModel model(DType::float32, 0.3);
  const Variable step = global_step(model.graph);
  const auto optimizer = make_optimizer(kind, schedule::cosine_decay(step, {0.1, 20}), {{"lazy", lazy}});
  const GradientAccumulator sums(optimizer->compute_gradients(model.loss));
  const Operation add = count_step(sums.add());
  const Operation apply = optimizer->apply_gradients(clip_by_global_norm(sums.take(), 1));
  const Operation average = MovingAverage({model.weight}).update();

  Session session(model.graph);
  if (!folder.restore_newest(session)) session.initialize_variables();
  for (auto i = session.read(step).item<std::int64_t>(); i < last_step; ++i) {
    session.run(model.batch(static_cast<int>(i)), {}, {add});
    if (i % 2 == 1) session.run({}, {}, {apply, average});
  }
  folder.save(session, last_step);
}

void train_all(const std::filesystem::path& root, int last_step) {
  for (const std::string& kind : all_optimizer_names)
    train_and_save(kind, false, CheckpointFolder(root / kind), last_step);
  train_and_save("Adam", true, CheckpointFolder(root / "lazy"), last_step);
}

TEST_CASE("second half", "[.]") { train_all(std::getenv("SYMGRAD_TEST_FOLDER"), 10); }

TEST_CASE("5 steps, a save, and 5 more in a new process give the bits of 10 steps") {
  const TemporaryFolder folder;
  train_all(folder / "whole", 10);
  train_all(folder / "halves", 5);
  setenv("SYMGRAD_TEST_FOLDER", (folder / "halves").c_str(), 1);
  REQUIRE(std::system("/proc/$PPID/exe 'second half' >/dev/null") == 0);
  int compared = 0;
  for (const auto& run : std::filesystem::directory_iterator(folder / "whole")) {
    INFO(run.path());
    const std::vector<Checkpoint> halves = CheckpointFolder(folder / "halves" / run.path().filename()).list();
    REQUIRE(halves.size() == 2);
    const std::string whole = contents_of(run.path() / "checkpoint-10.safetensors");
    CHECK((contents_of(halves[1].path) == whole));
    CHECK((contents_of(halves[0].path) != whole));
    ++compared;
  }
  CHECK(compared == 14);
}

}  // namespace
}  // namespace symgrad::test
