// A small transformer learns to guess the next character of a text, and then writes some of its own.
//
//   ./run example transformer [FILE]
//
// FILE is UTF-8 text. The default is the definitions of nouns in WordNet 3.0, by Princeton University.
#include <numbers>
#include <symgrad/symgrad.hpp>

#include "characters.hpp"

namespace sg = symgrad;
namespace layers = sg::layers;

namespace {

constexpr int context = 64;
constexpr int width = 96;
constexpr int blocks = 2;
constexpr int batch_size = 16;
constexpr int steps = 2000;

// For each position of [batch, time], the logits of the character that follows.
sg::Output next_logits(const sg::Output& characters, std::int64_t alphabet) {
  sg::Output x = layers::Embedding("characters", alphabet, width)(characters);
  x += layers::Embedding("positions", context, width)(sg::range(0, sg::dim(characters, 1)));
  for (int block = 0; block < blocks; ++block) {
    const auto scope = x.graph().scope(fmt::format("block_{}", block));
    x += layers::MultiHeadAttention("attention", 3, {.causal = true})(layers::LayerNorm("attention_norm")(x));
    const sg::Output wide = layers::Dense("up", 4 * width, {.activation = sg::gelu})(layers::LayerNorm("norm")(x));
    x += layers::Dense("down", width)(wide);
  }
  return layers::Dense("output", alphabet)(layers::LayerNorm("last_norm")(x));
}

// The text in rows of `context + 1` characters. Every 20th is kept for the test.
std::pair<sg::Tensor, sg::Tensor> cut_into_rows(const std::vector<int>& ids) {
  constexpr std::size_t length = context + 1;
  if (ids.size() < 2 * length)
    throw std::runtime_error(fmt::format("the text needs {} characters or more", 2 * length));
  std::vector<int> training, test;
  for (std::size_t row = 0; row < ids.size() / length; ++row)
    std::copy_n(&ids[row * length], length, std::back_inserter(row % 20 == 1 ? test : training));
  return {sg::Tensor::from(training, {training.size() / length, length}),
          sg::Tensor::from(test, {test.size() / length, length})};
}

void train(const corpus::Characters& text) {
  const auto [training_rows, test_rows] = cut_into_rows(text.ids);
  sg::Graph graph({.seed = 1});
  const sg::Output rows = graph.placeholder<int>("rows", {sg::any, sg::any});
  const sg::Output seen = sg::slice(rows, {sg::Slice{}, sg::Slice{0, -1}});
  const sg::Output logits = next_logits(seen, std::ssize(text.alphabet));
  const sg::Output losses = sg::sparse_softmax_cross_entropy(logits, sg::slice(rows, {sg::Slice{}, sg::Slice{1}}));
  const sg::Output bits = sg::reduce_mean(losses) / std::numbers::ln2;

  // The largest of the logits plus Gumbel noise is a draw from their softmax. A temperature below 1 is more careful.
  const sg::Output last = sg::slice(logits, {0, -1}) / 0.7;
  const sg::Output draw = sg::argmax(last - sg::log(-sg::log(sg::random_uniform(graph, last.shape()))), 0);

  const sg::Variable step = sg::global_step(graph);
  sg::AdamW adamw({.learning_rate = sg::schedule::warm_up(step, 100, sg::schedule::cosine_decay(step, {5e-3, steps})),
                   .beta2 = 0.99,
                   .decays = [](const sg::Variable& variable) { return variable.name().ends_with("weight"); }});
  const auto gradients = sg::clip_by_global_norm(adamw.compute_gradients(bits), 1);
  const sg::Operation update = sg::count_step(adamw.apply_gradients(gradients));

  sg::Session session(graph);
  session.initialize_variables();
  sg::Callable train_on = session.prepare({rows}, {bits}, {update});
  sg::Batches training({training_rows}, {.size = batch_size});
  sg::ProgressBar progress("training", steps);
  for (int i = 0; i < steps; ++i) {
    progress.set_status(fmt::format("{:.2f} bits per character", train_on(training.at(i)[0])[0].item<float>()));
    progress.advance();
  }
  progress.finish();
  const sg::Tensor test = sg::Batches({test_rows}, {.size = 512}).at(0)[0];
  fmt::print("test loss: {:.2f} bits per character\n\n", session.run({{rows, test}}, {bits})[0].item<float>());

  // Any value can be fed, so sampling gives the model its input directly.
  std::vector<int> written = {text.ids.back()};
  for (int i = 0; i < 600; ++i) {
    const std::size_t count = std::min<std::size_t>(written.size(), context);
    const sg::Tensor recent = sg::Tensor::borrow(&written[written.size() - count], {1, count});
    written.push_back(static_cast<int>(session.run({{seen, recent}}, {draw})[0].item<std::int64_t>()));
    fmt::print("{}", text.alphabet[written.back()]);
  }
  fmt::print("\n");
}

}  // namespace

int main(int argc, char** argv) try {
  train(corpus::characters_of(argc > 1 ? corpus::read_text(argv[1]) : corpus::wordnet_definitions()));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
