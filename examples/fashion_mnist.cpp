// Tells ten kinds of clothes apart with a small multilayer perceptron, fed from xtensor arrays.
//
//   ./run example fashion_mnist [FOLDER]
//
// The pictures are Fashion-MNIST, by Zalando Research (Debian's dataset-fashion-mnist).
#include <numeric>
#include <random>
#include <symgrad/symgrad.hpp>
#include <symgrad/xtensor.hpp>

namespace sg = symgrad;

namespace {

constexpr std::size_t pixels = 28 * 28;
constexpr std::size_t classes = 10;
constexpr std::size_t batch_size = 128;
constexpr int epochs = 6;

struct Pictures {
  xt::xarray<std::uint8_t> images, labels;
};

Pictures read_pictures(const std::filesystem::path& folder, const std::string& part) {
  // `view` shows a Tensor as an xtensor array.
  Pictures pictures = {sg::view<std::uint8_t>(sg::read_idx(folder / (part + "-images-idx3-ubyte.gz"))),
                       sg::view<std::uint8_t>(sg::read_idx(folder / (part + "-labels-idx1-ubyte.gz")))};
  if (pictures.images.size() != pictures.labels.size() * pixels) {
    throw std::runtime_error(folder.string() + ": the " + part + " files must hold a 28 by 28 picture for each label");
  }
  pictures.images.reshape({pictures.labels.size(), pixels});
  return pictures;
}

sg::Output dense(const sg::Output& x, std::string_view name, std::int64_t width) {
  sg::Graph graph = x.graph();
  const auto scope = graph.scope(name);
  const sg::Variable weight = graph.variable<float>("weight", {x.shape()[1], width}, sg::init::glorot_uniform());
  const sg::Variable bias = graph.variable<float>("bias", {width}, sg::init::zeros());
  return sg::matmul(x, weight) + bias;
}

double accuracy(const sg::Tensor& logits, const xt::xarray<std::uint8_t>& labels) {
  const auto scores = sg::view<float>(logits);
  double right = 0;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const float* row = &scores(i, 0);
    if (std::max_element(row, row + classes) - row == labels(i)) ++right;
  }
  return right / labels.size();
}

void train(const Pictures& training, const Pictures& test) {
  sg::Graph graph({.seed = 1});
  const sg::Output images = graph.placeholder<std::uint8_t>("images", {sg::any, pixels});
  const sg::Output labels = graph.placeholder<std::uint8_t>("labels", {sg::any});
  const sg::Output rate = graph.placeholder<float>("rate", {});

  const sg::Output first_layer = sg::relu(dense(sg::cast<float>(images) / 255, "first", 256));
  const sg::Output logits = dense(sg::relu(dense(first_layer, "second", 128)), "output", classes);
  const sg::Output loss = sg::reduce_mean(sg::sparse_softmax_cross_entropy(logits, sg::cast<std::int32_t>(labels)));
  sg::Adam adam({.learning_rate = rate});
  const sg::Operation update = adam.minimize(loss);

  sg::Session session(graph);
  session.initialize_variables();
  sg::Callable step = session.prepare({images, labels, rate}, {loss}, {update});

  // A row-major array is fed without a copy.
  Pictures batch = {xt::zeros<std::uint8_t>({batch_size, pixels}), xt::zeros<std::uint8_t>({batch_size})};
  std::vector<std::size_t> order(training.labels.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random(1);
  for (int epoch = 0; epoch < epochs; ++epoch) {
    std::ranges::shuffle(order, random);
    sg::ProgressBar progress(fmt::format("epoch {}", epoch + 1), std::ssize(order) / batch_size);
    for (std::size_t first = 0; first + batch_size <= order.size(); first += batch_size) {
      for (std::size_t i = 0; i < batch_size; ++i) {
        std::copy_n(&training.images(order[first + i], 0), pixels, &batch.images(i, 0));
        batch.labels(i) = training.labels(order[first + i]);
      }
      const float batch_loss = step(batch.images, batch.labels, 1e-3 * (epochs - epoch) / epochs)[0].item<float>();
      progress.set_status(fmt::format("loss {:.3f}", batch_loss));
      progress.advance();
    }
  }
  fmt::print("test accuracy: {:.3f}\n", accuracy(session.run({{images, test.images}}, {logits})[0], test.labels));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::filesystem::path folder = argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist";
  train(read_pictures(folder, "train"), read_pictures(folder, "t10k"));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
