// Guesses the lexical class of a word sense (animal, motion, feeling...) from its definition.
// The model is the mean of the words' embeddings, then a linear layer.
//
//   ./run                          trains on WordNet 3.0, by Princeton University (Debian's wordnet-base)
//   ./run example wordnet FILE     trains on your own lines of label<TAB>text, in UTF-8
#include <random>
#include <span>
#include <symgrad/symgrad.hpp>

#include "wordnet_corpus.hpp"

namespace sg = symgrad;

namespace {

constexpr int width = 64;
constexpr int epochs = 3;
constexpr std::size_t batch_size = 256;

// The words of several texts in one list; `bags` says which text each came from.
struct Batch {
  std::vector<std::int64_t> words, labels;
  std::vector<std::int32_t> bags;
};

Batch batch_at(std::span<const corpus::Example> examples, std::size_t first) {
  Batch batch;
  for (const corpus::Example& example : examples.subspan(first, std::min(batch_size, examples.size() - first))) {
    batch.words.insert(batch.words.end(), example.words.begin(), example.words.end());
    batch.bags.resize(batch.words.size(), static_cast<std::int32_t>(batch.labels.size()));
    batch.labels.push_back(example.label);
  }
  return batch;
}

void train(corpus::Dataset data) {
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
  std::mt19937 random(1);
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    std::ranges::shuffle(data.train, random);
    sg::ProgressBar progress(fmt::format("epoch {}", epoch), std::ssize(data.train));
    double total_loss = 0;
    for (std::size_t first = 0; first < data.train.size(); first += batch_size) {
      const Batch batch = batch_at(data.train, first);
      total_loss += step(batch.words, batch.bags, batch.labels)[0].item<float>() * batch.labels.size();
      progress.set_status(fmt::format("loss {:.3f}", total_loss / (first + batch.labels.size())));
      progress.advance(std::ssize(batch.labels));
    }
  }

  sg::Callable predict = session.prepare({words, bags, labels}, {logits});
  double right = 0;
  for (std::size_t first = 0; first < data.test.size(); first += batch_size) {
    const Batch batch = batch_at(data.test, first);
    const sg::Values<float> scores = predict(batch.words, batch.bags, batch.labels)[0].values<float>();
    for (std::size_t i = 0; i < batch.labels.size(); ++i) {
      const float* row = scores.data() + i * data.classes;
      if (std::max_element(row, row + data.classes) - row == batch.labels[i]) ++right;
    }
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
