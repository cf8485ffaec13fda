// Tells ten kinds of clothes apart with a convolutional network. One set of layers serves training and evaluation.
//
//   ./run example fashion_cnn [FOLDER]
//
// The pictures are Fashion-MNIST, by Zalando Research (Debian's dataset-fashion-mnist).
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;
namespace layers = sg::layers;

namespace {

constexpr int epochs = 3;

struct Network {
  layers::Conv2D first{"first", 16, {.padding = sg::Padding::same}};
  layers::Conv2D second{"second", 32, {.padding = sg::Padding::same, .use_bias = false}};
  layers::BatchNorm norm{"norm", {.momentum = 0.9}};
  layers::Dropout dropout{0.2};
  layers::Dense hidden{"hidden", 128, {.activation = sg::relu}};
  layers::Dense output{"output", 10};

  sg::Output logits(const sg::Output& images, bool training) const {
    sg::Output x = sg::expand_dims(sg::cast<float>(images) / 255, -1);
    x = sg::relu(sg::max_pool(first(x)));
    x = sg::relu(norm(sg::max_pool(second(x)), training));
    return output(hidden(dropout(sg::reshape(x, {-1, 7 * 7 * 32}), training)));
  }
};

sg::Batches read_batches(const std::filesystem::path& folder, const std::string& part) {
  return {{sg::read_idx(folder / (part + "-images-idx3-ubyte.gz")),
           sg::read_idx(folder / (part + "-labels-idx1-ubyte.gz"))},
          {.size = 100}};
}

void train(sg::Batches training, sg::Batches test) {
  sg::Graph graph({.seed = 1});
  const sg::Output images = graph.placeholder<std::uint8_t>("images", {sg::any, 28, 28});
  const sg::Output labels = graph.placeholder<std::uint8_t>("labels", {sg::any});
  const sg::Output classes = sg::cast<std::int64_t>(labels);
  const Network network;
  const sg::Output loss = sg::reduce_mean(sg::sparse_softmax_cross_entropy(network.logits(images, true), classes));
  const sg::Output hits =
      sg::reduce_sum(sg::cast<int>(sg::equal(sg::argmax(network.logits(images, false), 1), classes)));

  const sg::Variable step = sg::global_step(graph);
  const std::int64_t steps = epochs * training.steps_per_epoch();
  sg::Adam adam({.learning_rate = sg::schedule::warm_up(step, 100, sg::schedule::cosine_decay(step, {3e-3, steps}))});
  const sg::Operation update = sg::count_step(adam.minimize(loss));

  sg::Session session(graph);
  session.initialize_variables();
  sg::Callable train_on = session.prepare({images, labels}, {loss}, {update});
  sg::ProgressBar progress("training", steps);
  for (std::int64_t i = 0; i < steps; ++i) {
    const std::vector<sg::Tensor> batch = training.at(i);
    progress.set_status(fmt::format("loss {:.3f}", train_on(batch[0], batch[1])[0].item<float>()));
    progress.advance();
  }
  progress.finish();

  double right = 0;
  double seen = 0;
  for (std::int64_t i = 0; i < test.steps_per_epoch(); ++i) {
    const std::vector<sg::Tensor> batch = test.at(i);
    right += session.run({{images, batch[0]}, {labels, batch[1]}}, {hits})[0].item<int>();
    seen += batch[1].size();
  }
  fmt::print("test accuracy: {:.3f}\n", right / seen);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::filesystem::path folder = argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist";
  train(read_batches(folder, "train"), read_batches(folder, "t10k"));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
