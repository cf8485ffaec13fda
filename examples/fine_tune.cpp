// Starts from a network that was trained in Keras, and adapts it to negatives of its pictures.
//
//   ./run example fine_tune [FOLDER]
//
// The pictures are Fashion-MNIST, by Zalando Research (Debian's dataset-fashion-mnist).
// tools/tensorflow/freeze_models.py trained and froze the network, fashion_cnn.pb.
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

constexpr std::int64_t examples = 10000;
constexpr std::int64_t batch_size = 50;
constexpr int epochs = 3;

void fine_tune(const std::filesystem::path& folder) {
  sg::Graph graph;
  const sg::Output images = graph.placeholder<std::uint8_t>("images", {sg::any, 28, 28});
  const sg::Output labels = graph.placeholder<std::uint8_t>("labels", {sg::any});
  const sg::Output is_negative = graph.placeholder<bool>("is_negative", {});
  const sg::Output pixels = sg::expand_dims(sg::cast<float>(images) / 255, -1);

  // Our own value takes the place of the file's input. Freezing gave the weights names that end in "/resource".
  sg::import_graph_def(sg::read_graph_def(FROZEN_MODEL),
                       {.thaw = [](const std::string& name) { return name.ends_with("/resource"); },
                        .outputs = {"output"},
                        .inputs = {{"x", sg::where(is_negative, 1 - pixels, pixels)}}});
  for (const sg::Variable& weight : graph.trainable_variables()) fmt::print("thawed {}\n", weight);

  const sg::Output logits = graph.output("output");
  const sg::Output classes = sg::cast<std::int64_t>(labels);
  const sg::Output accuracy = sg::reduce_mean(sg::cast<float>(sg::equal(sg::argmax(logits, 1), classes)));
  const sg::Output loss = sg::reduce_mean(sg::sparse_softmax_cross_entropy(logits, classes));
  const sg::Operation update = sg::Adam({.learning_rate = 1e-2}).minimize(loss);
  sg::Session session(graph);
  session.initialize_variables();

  const sg::Tensor test_images = sg::read_idx(folder / "t10k-images-idx3-ubyte.gz");
  const sg::Tensor test_labels = sg::read_idx(folder / "t10k-labels-idx1-ubyte.gz");
  const auto test = [&](bool negative) {
    return session.run({{images, test_images}, {labels, test_labels}, {is_negative, negative}}, {accuracy})[0]
        .item<float>();
  };
  fmt::print("accuracy on pictures: {:.3f}, on their negatives: {:.3f}\n", test(false), test(true));

  const auto all_images = sg::read_idx(folder / "train-images-idx3-ubyte.gz").values<std::uint8_t>();
  const auto all_labels = sg::read_idx(folder / "train-labels-idx1-ubyte.gz").values<std::uint8_t>();
  if (all_labels.size() < examples || all_images.size() < examples * 28 * 28) {
    throw std::runtime_error(folder.string() + ": there are too few pictures to train on");
  }
  sg::Callable step = session.prepare({images, labels, is_negative}, {loss}, {update});
  sg::ProgressBar progress("fine-tuning", epochs * examples / batch_size);
  for (std::int64_t seen = 0; seen < epochs * examples; seen += batch_size) {
    const std::span batch(&all_images[seen % examples * 28 * 28], batch_size * 28 * 28);
    const float batch_loss = step(batch, std::span(&all_labels[seen % examples], batch_size), true)[0].item<float>();
    progress.set_status(fmt::format("loss {:.3f}", batch_loss));
    progress.advance();
  }
  fmt::print("on negatives after fine-tuning: {:.3f}\n", test(true));
}

}  // namespace

int main(int argc, char** argv) try {
  fine_tune(argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist");
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
