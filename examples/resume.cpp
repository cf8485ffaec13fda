// Trains with a schedule and clipping, stops half-way, resumes in a new Session, and shows the optimizer's state.
//
//   ./run example resume [FOLDER]
//
// The model learns a vector for each of 200 users and 300 films from made-up ratings. The checkpoints and a log for
// TensorBoard stay in FOLDER; by default they go to a temporary one, which is removed.
#include <unistd.h>

#include <cmath>
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

constexpr int users = 200;
constexpr int films = 300;
constexpr std::int64_t last_step = 1000;

// Nobody has rated the last 50 films, which the report will show as rows that were never touched.
sg::Batches ratings() {
  std::vector<int> who, what;
  std::vector<float> stars;
  for (int user = 0; user < users; ++user) {
    for (int film = 0; film < films - 50; ++film) {
      who.push_back(user);
      what.push_back(film);
      stars.push_back(static_cast<float>(3 + 2 * std::sin(user + 2 * film)));
    }
  }
  return {{who, what, stars}, {.size = 256}};
}

// Builds everything afresh, as a program does when it is started again.
std::filesystem::path train_until(std::int64_t end, const std::filesystem::path& folder) {
  sg::Graph graph({.seed = 1});
  const sg::Output user = graph.placeholder<int>("user", {sg::any});
  const sg::Output film = graph.placeholder<int>("film", {sg::any});
  const sg::Output stars = graph.placeholder<float>("stars", {sg::any});
  const sg::Output taste = sg::layers::Embedding("users", users, 8)(user);
  const sg::Output match = sg::dropout(taste * sg::layers::Embedding("films", films, 8)(film), 0.05);
  const sg::Variable usual = graph.variable<float>("usual", {}, sg::init::constant(2.5));
  const sg::Output loss = sg::mean_squared_error(usual + sg::reduce_sum(match, {.axes = {1}}), stars);

  const sg::Variable step = sg::global_step(graph);
  const sg::Output rate = sg::schedule::warm_up(step, 50, sg::schedule::cosine_decay(step, {0.05, last_step}));
  sg::Adam adam({.learning_rate = rate});
  const auto clipped = sg::clip_by_global_norm(adam.compute_gradients(loss), 1);
  const sg::Operation train = sg::count_step(adam.apply_gradients(clipped));

  sg::Session session(graph);
  const sg::CheckpointFolder checkpoints(folder);
  if (const std::optional<sg::Checkpoint> found = checkpoints.restore_newest(session)) {
    fmt::print("resuming from {}\n", found->path.string());
  } else {
    session.initialize_variables();
  }

  // A batch follows from the step's number, so the data resume too.
  sg::Batches batches = ratings();
  const sg::TensorBoardWriter log(folder);
  for (auto done = session.read(step).item<std::int64_t>(); done < end;) {
    const std::vector<sg::Tensor> b = batches.at(done);
    const std::vector<sg::Tensor> out = session.run({{user, b[0]}, {film, b[1]}, {stars, b[2]}}, {loss, rate}, {train});
    log.scalar("loss", out[0], ++done);
    if (done % 250 != 0) continue;
    fmt::print("step {:4}  loss {:.3f}  rate {:.4f}\n", done, out[0].item<float>(), out[1].item<double>());
    log.optimizer_state(session, adam, done);
    checkpoints.save(session, done);
  }
  return checkpoints.list().back().path;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::filesystem::path temporary = std::filesystem::temp_directory_path() / fmt::format("resume-{}", getpid());
  const std::filesystem::path folder = argc > 1 ? argv[1] : temporary;

  fmt::print("A run that is stopped half-way:\n");
  const std::filesystem::path half_way = train_until(last_step / 2, folder / "stopped");
  const std::filesystem::path resumed = train_until(last_step, folder / "stopped");
  fmt::print("\nIts state, and what has changed since it resumed:\n{}\n",
             sg::state_report(resumed, {.diff = half_way}));

  fmt::print("\nThe same run without a stop:\n");
  const std::filesystem::path straight = train_until(last_step, folder / "straight");
  std::int64_t differences = 0;
  const sg::StateReport comparison = sg::state_report(resumed, {.diff = straight});
  for (const sg::StateEntry& entry : comparison.entries) {
    if (entry.change) differences += entry.change->elements;
  }
  fmt::print("elements that differ between the two: {}\n", differences);
  std::filesystem::remove_all(temporary);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
