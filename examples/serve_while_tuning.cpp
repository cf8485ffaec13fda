// Tunes an imported network on upside-down pictures, while another thread serves it from the same Session.
//
//   ./run example serve_while_tuning [FOLDER]
//
// The pictures are Fashion-MNIST, by Zalando Research (Debian's dataset-fashion-mnist).
#include <chrono>
#include <future>
#include <map>
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

constexpr std::int64_t steps = 400;
constexpr std::int64_t served_pictures = 500;  // The others are for tuning.

// As the network takes them: [count, 1, 28, 28], from 0 to 1.
sg::Tensor read_upside_down(const std::filesystem::path& path) {
  sg::Graph graph;
  const sg::Output pixels = sg::cast<float>(graph.constant(sg::read_idx(path))) / 255;
  return sg::Session(graph).run({}, {sg::expand_dims(sg::reverse(pixels, {1}), 1)})[0];
}

}  // namespace

int main(int argc, char** argv) try {
  const std::filesystem::path folder = argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist";
  const sg::Tensor pictures = read_upside_down(folder / "t10k-images-idx3-ubyte.gz");
  const sg::Tensor classes = sg::read_idx(folder / "t10k-labels-idx1-ubyte.gz").cast(sg::DType::int64);

  // One thread builds the whole graph, before the other starts.
  const auto is_weight = [](const std::string& name) { return name.ends_with(".weight") || name.ends_with(".bias"); };
  sg::Graph graph = sg::import_onnx(ONNX_MODEL, {.thaw = is_weight});
  const sg::Output x = graph.output("x");
  const sg::Output logits = graph.output("logits");
  const sg::Output labels = graph.placeholder<std::int64_t>("labels", {sg::any});
  const sg::Output loss = sg::reduce_mean(sg::sparse_softmax_cross_entropy(logits, labels));
  const sg::Output accuracy = sg::reduce_mean(sg::cast<float>(sg::equal(sg::argmax(logits, 1), labels)));
  const sg::Operation train = sg::count_step(sg::Adam({.learning_rate = 3e-3}).minimize(loss));

  sg::Session session(graph);
  session.initialize_variables();
  sg::Callable step = session.prepare({x, labels}, {}, {train});
  // A run sees one snapshot of the variables, so the global step is the version of the weights that answered.
  sg::Callable serve = session.prepare({x, labels}, {sg::global_step(graph), accuracy});
  std::map<std::int64_t, float> accuracy_by_version;
  const auto answer_request = [&] {
    const std::vector<sg::Tensor>& results = serve(pictures.rows(0, served_pictures), classes.rows(0, served_pictures));
    accuracy_by_version[results[0].item<std::int64_t>()] = results[1].item<float>();
  };

  answer_request();
  std::future<void> tuning = std::async(std::launch::async, [&] {
    const std::int64_t count = pictures.shape()[0];
    sg::Batches batches({pictures.rows(served_pictures, count), classes.rows(served_pictures, count)}, {.size = 64});
    for (std::int64_t i = 0; i < steps; ++i) {
      const std::vector<sg::Tensor> batch = batches.at(i);
      step(batch[0], batch[1]);
    }
  });
  while (tuning.wait_for(std::chrono::milliseconds(5)) != std::future_status::ready) answer_request();
  tuning.get();
  answer_request();

  for (std::int64_t wanted = 0; wanted <= steps; wanted += steps / 4) {
    const auto [version, share] = *accuracy_by_version.lower_bound(wanted);
    fmt::print("served by the weights of step {:3}: accuracy {:.3f}\n", version, share);
  }
  fmt::print("versions served: {}\n", accuracy_by_version.size());
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
