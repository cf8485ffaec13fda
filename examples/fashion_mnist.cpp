// Tells ten kinds of clothes apart with a small multilayer perceptron, fed from xtensor arrays.
//
//   ./run example fashion_mnist [FOLDER]
//
// The pictures are Fashion-MNIST, by Zalando Research (Debian's dataset-fashion-mnist).
#include <symgrad/symgrad.hpp>
#include <symgrad/xtensor.hpp>

namespace sg = symgrad;

namespace {

constexpr int epochs = 6;

struct Pictures {
  xt::xarray<std::uint8_t> images, labels;
};

// `view` shows a Tensor as an xtensor array.
Pictures read_pictures(const std::filesystem::path& folder, const std::string& part) {
  return {sg::view<std::uint8_t>(sg::read_idx(folder / (part + "-images-idx3-ubyte.gz"))),
          sg::view<std::uint8_t>(sg::read_idx(folder / (part + "-labels-idx1-ubyte.gz")))};
}

void train(const Pictures& training, const Pictures& test) {
  sg::Graph graph({.seed = 1});
  const sg::Output images = graph.placeholder<std::uint8_t>("images", {sg::any, 28, 28});
  const sg::Output labels = graph.placeholder<std::uint8_t>("labels", {sg::any});
  const sg::Output classes = sg::cast<std::int64_t>(labels);

  sg::Output x = sg::reshape(sg::cast<float>(images) / 255, {-1, 28 * 28});
  x = sg::layers::Dense("first", 256, {.activation = sg::relu})(x);
  x = sg::layers::Dense("second", 128, {.activation = sg::relu})(x);
  const sg::Output logits = sg::layers::Dense("output", 10)(x);
  const sg::Output loss = sg::reduce_mean(sg::sparse_softmax_cross_entropy(logits, classes));
  const sg::Output accuracy = sg::reduce_mean(sg::cast<float>(sg::equal(sg::argmax(logits, 1), classes)));

  sg::Batches batches({training.images, training.labels}, {.size = 128});
  const std::int64_t steps = epochs * batches.steps_per_epoch();
  sg::Adam adam({.learning_rate = sg::schedule::polynomial_decay(sg::global_step(graph), {1e-3, steps})});
  const sg::Operation update = sg::count_step(adam.minimize(loss));

  sg::Session session(graph);
  session.initialize_variables();
  sg::Callable train_on = session.prepare({images, labels}, {loss}, {update});
  sg::ProgressBar progress("training", steps);
  for (std::int64_t step = 0; step < steps; ++step) {
    const std::vector<sg::Tensor> batch = batches.at(step);
    progress.set_status(fmt::format("loss {:.3f}", train_on(batch[0], batch[1])[0].item<float>()));
    progress.advance();
  }
  progress.finish();

  // A row-major array is fed without a copy.
  const sg::Tensor result = session.run({{images, test.images}, {labels, test.labels}}, {accuracy})[0];
  fmt::print("test accuracy: {:.3f}\n", result.item<float>());
}

}  // namespace

int main(int argc, char** argv) try {
  const std::filesystem::path folder = argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist";
  train(read_pictures(folder, "train"), read_pictures(folder, "t10k"));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
