// Guesses the lexical class of a word sense (animal, motion, feeling...) from its definition.
// The model is the mean of the words' embeddings, then a linear layer.
//
//   ./run                          trains on WordNet 3.0, by Princeton University (Debian's wordnet-base)
//   ./run example wordnet FILE     trains on your own lines of label<TAB>text, in UTF-8
#include <symgrad/symgrad.hpp>

#include "wordnet_corpus.hpp"

namespace sg = symgrad;

namespace {

constexpr int width = 64;
constexpr int epochs = 3;
constexpr int batch_size = 256;

void train(const corpus::Dataset& data) {
  // Nothing is computed here: these lines describe the model.
  sg::Graph graph({.seed = 1});
  const sg::Output words = graph.placeholder<std::int64_t>("words", {sg::any});
  const sg::Output bags = graph.placeholder<std::int32_t>("bags", {sg::any});
  const sg::Output labels = graph.placeholder<std::int64_t>("labels", {sg::any});
  const sg::Variable table = graph.variable<float>("embeddings", {data.words, width}, sg::init::normal(0.01));
  const sg::Variable weight = graph.variable<float>("weight", {width, data.classes}, sg::init::glorot_uniform());
  const sg::Variable bias = graph.variable<float>("bias", {data.classes}, sg::init::zeros());

  const sg::Output means = sg::sparse_segment_mean(table, words, bags, sg::dim(labels, 0));
  const sg::Output logits = sg::matmul(means, weight) + bias;
  const sg::Output loss = sg::reduce_mean(sg::sparse_softmax_cross_entropy(logits, labels));
  const sg::Output hits = sg::reduce_sum(sg::cast<int>(sg::equal(sg::argmax(logits, 1), labels)));

  // The backward pass and the update join the same graph. The table's gradient is sparse, so a step costs only the
  // rows of its words.
  sg::Adagrad adagrad({.learning_rate = 0.1, .initial_accumulator_value = 1e-10});
  const sg::Operation update = adagrad.minimize(loss);

  sg::Session session(graph);
  session.initialize_variables();
  fmt::print("{} kernels, {} threads\n", sg::instruction_set(), session.threads());
  fmt::print("{} texts to train on, {} to test, {} words, {} classes\n", data.train.size(), data.test.size(),
             data.words, data.classes);
  std::fflush(stdout);

  sg::Callable step = session.prepare({words, bags, labels}, {loss}, {update});
  sg::BatchOrder order(std::ssize(data.train), {.size = batch_size, .seed = 1});
  for (int epoch = 0; epoch < epochs; ++epoch) {
    sg::ProgressBar progress(fmt::format("epoch {}", epoch + 1), order.steps_per_epoch());
    double total_loss = 0;
    for (std::int64_t i = 0; i < order.steps_per_epoch(); ++i) {
      const corpus::Batch batch = batch_of(data.train, order.indices(epoch * order.steps_per_epoch() + i));
      total_loss += step(batch.words, batch.bags, batch.labels)[0].item<float>();
      progress.set_status(fmt::format("loss {:.3f}", total_loss / (i + 1)));
      progress.advance();
    }
  }

  sg::Callable count_right = session.prepare({words, bags, labels}, {hits});
  sg::BatchOrder test_order(std::ssize(data.test), {.size = batch_size, .shuffle = false});
  double right = 0;
  for (std::int64_t i = 0; i < test_order.steps_per_epoch(); ++i) {
    const corpus::Batch batch = batch_of(data.test, test_order.indices(i));
    right += count_right(batch.words, batch.bags, batch.labels)[0].item<int>();
  }
  fmt::print("test accuracy: {:.3f}\n", right / data.test.size());

  fmt::print("the optimizer's variables:\n");
  for (const sg::Variable& slot : sg::get_optimizer_variables(adagrad)) {
    const sg::Values<float> values = session.read(slot).values<float>();
    fmt::print("  {:<20} {:<12} largest {:.3g}\n", slot.name(), slot.shape(), std::ranges::max(values));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    fmt::print(stderr, "Usage: {} [FILE]\nEach line of FILE is label<TAB>text. The default is WordNet.\n", argv[0]);
    return 2;
  }
  train(corpus::encode(argc == 2 ? corpus::read_labelled_lines(argv[1]) : corpus::read_wordnet("/usr/share/wordnet")));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
