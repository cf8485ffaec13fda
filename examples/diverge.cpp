// A model whose loss turns into NaN after a while, and how the debugger finds the line.
//
//   ./run example diverge
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

sg::Output written_out_loss(const sg::Output& logits, const sg::Output& labels) {
  const sg::Output p = sg::sigmoid(logits).named("p");
  const sg::Output log_yes = sg::log(p);
  const sg::Output log_no = sg::log(1 - p);  // Once the model is sure, p rounds to 1.
  return -sg::reduce_mean(labels * log_yes + (1 - labels) * log_no);
}

sg::Output fused_loss(const sg::Output& logits, const sg::Output& labels) {
  return sg::reduce_mean(sg::sigmoid_cross_entropy(logits, labels));
}

// Returns the last loss.
float train(sg::Output (*loss_of)(const sg::Output&, const sg::Output&)) {
  sg::Graph graph;
  const sg::Output x = graph.constant(sg::Tensor::from<float>({-2, -0.1F, 0.1F, 3}, {4}));
  const sg::Variable slope = graph.variable<float>("slope", {}, sg::init::zeros());
  const sg::Output loss = loss_of(slope * x, sg::cast<float>(x > 0));
  const sg::Operation update = sg::Adam({.learning_rate = 0.5}).minimize(loss);

  sg::Session session(graph, {.check_numerics = true});
  session.initialize_variables();
  float last = 0;
  for (int step = 1; step <= 1000; ++step) {
    try {
      last = session.run({}, {loss}, {update})[0].item<float>();
      if (step <= 3) fmt::print("step {}  loss {:.4f}\n", step, last);
    } catch (const sg::NonFinite& error) {
      fmt::print("step {} fails, and leaves the slope at {}:\n{}\n", step, session.read(slope), error.what());
      // The step changed nothing, so a watch can look at any of its values.
      sg::RunOptions options;
      const auto print = [](const sg::debug::WatchedTensor& seen) { fmt::print("p = {}\n\n", seen.tensor); };
      sg::debug::add_debug_tensor_watch(options, "p", {.callback = print});
      session.run({}, {sg::is_finite(loss)}, {}, options);
      break;
    }
  }
  return last;
}

}  // namespace

int main() {
  train(written_out_loss);
  fmt::print("with the fused op: loss {:.4f}\n", train(fused_loss));
}
