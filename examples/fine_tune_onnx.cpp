// Starts from a network that was trained in PyTorch, adapts it to pictures that are upside down, and writes it back.
//
//   ./run example fine_tune_onnx [OUTPUT.onnx [FOLDER]]
//
// The pictures are Fashion-MNIST, by Zalando Research (Debian's dataset-fashion-mnist).
// tools/onnx/export_models.py trained and exported the network, fashion_net.onnx.
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

constexpr std::int64_t batch_size = 50;
constexpr std::int64_t steps = 600;

struct Pictures {
  sg::Tensor images, labels;
};

// As the network takes them: [count, 1, 28, 28], from 0 to 1.
Pictures read_pictures(const std::filesystem::path& folder, const std::string& part, bool upside_down) {
  sg::Graph graph;
  const sg::Output pixels = sg::cast<float>(graph.constant(sg::read_idx(folder / (part + "-images-idx3-ubyte.gz"))));
  const sg::Output images = sg::expand_dims(upside_down ? sg::reverse(pixels, {1}) : pixels, 1) / 255;
  const sg::Output labels = graph.constant(sg::read_idx(folder / (part + "-labels-idx1-ubyte.gz")));
  const std::vector<sg::Tensor> both = sg::Session(graph).run({}, {images, sg::cast<std::int64_t>(labels)});
  return {both[0], both[1]};
}

float accuracy(const std::filesystem::path& model, const Pictures& pictures) {
  const sg::Graph graph = sg::import_onnx(model);
  const sg::Output is_right = sg::equal(sg::argmax(graph.output("logits"), 1), pictures.labels);
  const sg::Output share = sg::reduce_mean(sg::cast<float>(is_right));
  return sg::Session(graph).run({{graph.output("x"), pictures.images}}, {share})[0].item<float>();
}

void fine_tune(const Pictures& pictures, const std::filesystem::path& destination) {
  // The running averages of batch norm are initializers too, but have other names, and stay as they are.
  const auto is_weight = [](const std::string& name) { return name.ends_with(".weight") || name.ends_with(".bias"); };
  sg::Graph graph = sg::import_onnx(ONNX_MODEL, {.thaw = is_weight});
  for (const sg::Variable& weight : graph.trainable_variables()) fmt::print("thawed {}\n", weight);
  const sg::Output logits = graph.output("logits");
  const sg::Output labels = graph.placeholder<std::int64_t>("labels", {sg::any});
  const sg::Output loss = sg::reduce_mean(sg::sparse_softmax_cross_entropy(logits, labels));
  const sg::Operation update = sg::Adam({.learning_rate = 5e-3}).minimize(loss);

  sg::Session session(graph);
  session.initialize_variables();
  sg::Callable step = session.prepare({graph.output("x"), labels}, {loss}, {update});
  sg::ProgressBar progress("fine-tuning", steps);
  for (std::int64_t first = 0; first < steps * batch_size; first += batch_size) {
    const std::int64_t last = first + batch_size;
    const float batch_loss =
        step(pictures.images.rows(first, last), pictures.labels.rows(first, last))[0].item<float>();
    progress.set_status(fmt::format("loss {:.3f}", batch_loss));
    progress.advance();
  }
  sg::export_onnx(destination, graph, {.outputs = {logits}, .freeze = session});
}

}  // namespace

int main(int argc, char** argv) try {
  const std::filesystem::path tuned = argc > 1 ? argv[1] : "fine_tuned.onnx";
  const std::filesystem::path folder = argc > 2 ? argv[2] : "/usr/share/datasets/fashion-mnist";
  const Pictures turned = read_pictures(folder, "t10k", true);
  fmt::print("accuracy on pictures: {:.3f}, upside down: {:.3f}\n",
             accuracy(ONNX_MODEL, read_pictures(folder, "t10k", false)), accuracy(ONNX_MODEL, turned));
  fine_tune(read_pictures(folder, "train", true), tuned);
  fmt::print("{}, upside down: {:.3f}\n", tuned.string(), accuracy(tuned, turned));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
