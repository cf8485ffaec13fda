// The wordnet example on several processes. Each takes a share of every batch, and all keep the same model.
//
//   ./run example wordnet_mpi [FOLDER]      on 2 ranks of this machine; SYMGRAD_RANKS gives another number
//   mpirun -n 8 build/release/bin/example_wordnet_mpi [FOLDER]
//
// With a FOLDER, it saves a checkpoint there after each epoch, and a job that was killed resumes from the last.
// The data are WordNet 3.0, by Princeton University (Debian's wordnet-base).
#include <symgrad/mpi.hpp>
#include <symgrad/symgrad.hpp>

#include "wordnet_corpus.hpp"

namespace sg = symgrad;

namespace {

constexpr int epochs = 3;

void train(const sg::mpi::World& world, const corpus::Dataset& data,
           const std::optional<sg::CheckpointFolder>& folder) {
  sg::Graph graph({.seed = 1});
  const sg::Output words = graph.placeholder<std::int64_t>("words", {sg::any});
  const sg::Output bags = graph.placeholder<std::int32_t>("bags", {sg::any});
  const sg::Output labels = graph.placeholder<std::int64_t>("labels", {sg::any});
  const sg::Output share = sg::dim(labels, 0);
  const sg::layers::EmbeddingBag embeddings("embeddings", data.words, 64, {.initializer = sg::init::normal(0.01)});
  const sg::Output logits = sg::layers::Dense("output", data.classes)(embeddings(words, bags, share));
  const sg::Output loss = sg::reduce_mean(sg::sparse_softmax_cross_entropy(logits, labels));
  const sg::Output hits = sg::reduce_sum(sg::cast<int>(sg::equal(sg::argmax(logits, 1), labels)));

  // The table's gradient travels as the rows of this batch's words.
  sg::Adagrad adagrad({.learning_rate = 0.1, .initial_accumulator_value = 1e-10});
  const sg::Operation update = sg::count_step(sg::mpi::DataParallel(world, adagrad, {.weight = share}).minimize(loss));

  sg::Session session(graph, {.threads = 1});
  world.on_first_rank([&] {
    if (!folder || !folder->restore_newest(session)) session.initialize_variables();
  });
  world.broadcast_variables(session);
  const auto first_step = session.read(sg::global_step(graph)).item<std::int64_t>();

  const sg::BatchOptions shares = {.size = 256, .seed = 1, .share = world.rank(), .shares = world.size()};
  sg::BatchOrder order(std::ssize(data.train), shares);
  const std::int64_t steps = epochs * order.steps_per_epoch();
  std::optional<sg::ProgressBar> progress;
  if (world.rank() == 0) progress.emplace(fmt::format("from step {}", first_step), steps - first_step);
  const std::int64_t sent_before = world.bytes_sent();
  sg::Callable train_on = session.prepare({words, bags, labels}, {}, {update});
  for (std::int64_t step = first_step; step < steps;) {
    const corpus::Batch batch = batch_of(data.train, order.indices(step++));
    train_on(batch.words, batch.bags, batch.labels);
    if (progress) progress->advance();
    if (folder && step % order.steps_per_epoch() == 0) world.on_first_rank([&] { folder->save(session, step); });
  }
  progress.reset();
  const std::int64_t sent = (world.bytes_sent() - sent_before) / std::max<std::int64_t>(steps - first_step, 1);

  sg::BatchOrder test_order(std::ssize(data.test), shares);
  double right = 0;
  for (std::int64_t i = 0; i < test_order.steps_per_epoch(); ++i) {
    const corpus::Batch batch = batch_of(data.test, test_order.indices(i));
    right += session.run({{words, batch.words}, {bags, batch.bags}, {labels, batch.labels}}, {hits})[0].item<int>();
  }
  right = world.sum(right);
  if (world.rank() > 0) return;
  fmt::print("{} ranks; each sent about {} kB in a step, for a table of {} kB\n", world.size(), sent / 1000,
             embeddings.variable("table").shape().elements() * sizeof(float) / 1000);
  fmt::print("test accuracy: {:.3f}\n", right / data.test.size());
}

}  // namespace

int main(int argc, char** argv) try {
  const sg::mpi::World world;
  std::optional<sg::CheckpointFolder> folder;
  if (argc > 1) folder.emplace(argv[1]);
  train(world, corpus::encode(corpus::read_wordnet("/usr/share/wordnet")), folder);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
