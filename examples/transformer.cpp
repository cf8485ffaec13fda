// A small decoder learns to guess the next character of a text, and is saved in bfloat16. Low-rank adapters then tune
// it on another text, and it writes some of its own, with a cache of keys and values.
//
//   ./run example transformer [FILE [OTHER_FILE]]
//
// The files are UTF-8 text. The defaults are the definitions of nouns and of adverbs in WordNet 3.0, by Princeton
// University.
#include <unistd.h>

#include <numbers>
#include <symgrad/symgrad.hpp>

#include "characters.hpp"
#include "decoder.hpp"

namespace sg = symgrad;

namespace {

constexpr int batch_size = 16;
constexpr int training_steps = 2000;
constexpr int tuning_steps = 400;
constexpr int samples = 8;

// A text in rows of `context + 1` characters. Every 20th row is held out for testing.
struct Rows {
  sg::Tensor training, test;
};

Rows cut_into_rows(const std::vector<int>& ids) {
  constexpr std::size_t length = model::context + 1;
  if (ids.size() < 2 * length)
    throw std::runtime_error(fmt::format("each text needs {} characters or more", 2 * length));
  std::vector<int> training, test;
  for (std::size_t row = 0; row < ids.size() / length; ++row)
    std::copy_n(&ids[row * length], length, std::back_inserter(row % 20 == 1 ? test : training));
  return {sg::Tensor::from(training, {training.size() / length, length}),
          sg::Tensor::from(test, {test.size() / length, length})};
}

// The loss of a decoder, and the steps that lower it by changing whichever variables are trainable.
class Training {
 public:
  Training(sg::Graph graph, const model::Decoder& decoder, int steps)
      : steps_(steps), rows_(graph.placeholder<int>("rows", {sg::any, sg::any})) {
    const sg::Output logits = decoder(sg::slice(rows_, {sg::Slice{}, sg::Slice{0, -1}}));
    bits_ = sg::mean_cross_entropy(logits, sg::slice(rows_, {sg::Slice{}, sg::Slice{1}})) / std::numbers::ln2;
    const sg::Variable step = sg::global_step(graph);
    const sg::Output rate = sg::schedule::warm_up(step, steps / 20, sg::schedule::cosine_decay(step, {5e-3, steps}));
    sg::AdamW adamw({.learning_rate = rate, .beta2 = 0.99, .decays = [](const sg::Variable& variable) {
                       return variable.name().ends_with("weight");
                     }});
    update_ = sg::count_step(adamw.apply_gradients(sg::clip_by_global_norm(adamw.compute_gradients(bits_), 1)));
  }

  void run(sg::Session& session, const Rows& rows) const {
    sg::Callable train_on = session.prepare({rows_}, {bits_}, {*update_});
    sg::Batches batches({rows.training}, {.size = batch_size});
    sg::ProgressBar progress("training", steps_);
    for (int i = 0; i < steps_; ++i) {
      progress.set_status(fmt::format("{:.2f} bits per character", train_on(batches.at(i)[0])[0].item<float>()));
      progress.advance();
    }
    progress.finish();
  }

  float test_loss(sg::Session& session, const Rows& rows) const {
    const sg::Tensor batch = sg::Batches({rows.test}, {.size = 512}).at(0)[0];
    return session.run({{rows_, batch}}, {bits_})[0].item<float>();
  }

 private:
  int steps_;
  sg::Output rows_, bits_;
  std::optional<sg::Operation> update_;
};

void save_trainable(const sg::Session& session, const std::filesystem::path& path, sg::DType dtype) {
  const auto is_trainable = [](const sg::Variable& variable) { return variable.trainable(); };
  sg::save_checkpoint(session, path, {.only = is_trainable, .dtype = dtype});
  fmt::print("{}: {} kB of {}\n\n", path.filename().string(), std::filesystem::file_size(path) / 1000, dtype);
}

void train(const Rows& rows, std::int64_t alphabet, const std::filesystem::path& folder) {
  const sg::Graph graph({.seed = 1});
  const Training training(graph, model::Decoder(alphabet, false), training_steps);
  sg::Session session(graph);
  session.initialize_variables();
  training.run(session, rows);
  fmt::print("test loss: {:.2f} bits per character\n", training.test_loss(session, rows));
  save_trainable(session, folder / "model.safetensors", sg::DType::bfloat16);
}

// Writes several samples side by side. Each run reads one new character of each, and the earlier ones from the caches.
void write_samples(sg::Session& session, const model::Decoder& decoder, const corpus::Characters& text) {
  sg::Graph graph = session.graph();
  const sg::Output last = graph.placeholder<int>("last", {samples, 1});
  const sg::Output position = graph.placeholder<int>("position", {});
  const double temperature = 0.7;  // Below 1, it makes likely characters likelier.
  const sg::Output draw = sg::cast<int>(sg::random_categorical(decoder(last, position) / temperature));
  session.initialize_variables();  // The caches are new.

  sg::Tensor drawn = sg::Tensor::from(std::vector(samples, text.ids.back()), {samples, 1});
  std::vector<std::string> written(samples);
  for (int step = 0; step < model::context; ++step) {
    drawn = session.run({{last, drawn}, {position, step}}, {draw})[0];
    const std::vector<int> ids = drawn.to_vector<int>();
    for (int i = 0; i < samples; ++i) written[i] += text.alphabet[ids[i]];
  }
  for (const std::string& sample : written) fmt::print("{}\n", sample.substr(0, sample.find('\n')));
}

void tune(const Rows& rows, const corpus::Characters& text, const std::filesystem::path& folder) {
  const sg::Graph graph({.seed = 2});
  const model::Decoder decoder(std::ssize(text.alphabet), true);
  const Training tuning(graph, decoder, tuning_steps);
  sg::Session session(graph);
  sg::restore_checkpoint(session, folder / "model.safetensors", {.allow_missing = true});
  session.initialize_variables();  // The adapters and the optimizer's state.
  const float before = tuning.test_loss(session, rows);
  tuning.run(session, rows);
  fmt::print("on the other text: {:.2f} before tuning, {:.2f} after\n", before, tuning.test_loss(session, rows));
  save_trainable(session, folder / "adapters.safetensors", sg::DType::float32);
  write_samples(session, decoder, text);
}

}  // namespace

int main(int argc, char** argv) try {
  const auto read = [&](int argument, const char* word_class) {
    return argc > argument ? corpus::read_text(argv[argument]) : corpus::wordnet_definitions(word_class);
  };
  const corpus::Characters text = corpus::characters_of(read(1, "noun"));
  const corpus::Characters other_text = corpus::characters_of(read(2, "adv"), text.alphabet);
  const Rows rows = cut_into_rows(text.ids);
  const Rows other_rows = cut_into_rows(other_text.ids);

  const auto folder = std::filesystem::temp_directory_path() / fmt::format("transformer-{}", getpid());
  std::filesystem::create_directories(folder);
  train(rows, std::ssize(other_text.alphabet), folder);
  tune(other_rows, other_text, folder);
  std::filesystem::remove_all(folder);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
