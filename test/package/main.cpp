// Trains a small model as a user would, and saves it.
#include <symgrad/symgrad.hpp>
#include <symgrad/xtensor.hpp>

namespace sg = symgrad;

struct Batch {
  xt::xarray<std::int64_t> ids;
  std::vector<std::int32_t> bag;
  sg::Tensor label;
};

int main() {
  const std::vector<Batch> batches(20,
                                   {{3, 49'999, 3, 17}, {0, 0, 1, 1}, sg::Tensor::from<std::int64_t>({44, 2}, {2})});

  sg::Graph graph({.seed = 1});
  sg::Output ids = graph.placeholder<std::int64_t>("ids", {sg::any});
  sg::Output bag = graph.placeholder<std::int32_t>("bag", {sg::any});
  sg::Output label = graph.placeholder<std::int64_t>("label", {sg::any});
  sg::Variable table = graph.variable<float>("table", {50'000, 64}, sg::init::normal(0.01));
  sg::Variable w = graph.variable<float>("w", {64, 45}, sg::init::glorot_uniform());

  sg::Output logits = sg::matmul(sg::sparse_segment_mean(table, ids, bag), w);
  sg::Output loss = sg::reduce_mean(sg::sparse_softmax_cross_entropy(logits, label));

  std::vector<sg::Gradient> grads = sg::gradients(loss, {table, w});

  sg::Adam adam({.learning_rate = 1e-3});
  sg::Operation train = adam.minimize(loss);

  sg::Session session(graph);
  session.initialize_variables();
  std::vector<float> losses;
  for (const Batch& b : batches) {
    auto out = session.run({{ids, b.ids}, {bag, b.bag}, {label, b.label}}, {loss}, {train});
    fmt::print("loss {}\n", out[0].item<float>());
    losses.push_back(out[0].item<float>());
  }

  for (const sg::Variable& v : sg::get_optimizer_variables(adam)) fmt::print("{} {}\n", v.name(), session.read(v));
  xt::xarray<float> m = sg::view<float>(session.read(*adam.get_slot(w, "m")));

  sg::save_checkpoint(session, "saved.safetensors");
  const bool is_saved = sg::state_report("saved.safetensors").at("table").rows_touched == 3;
  const bool has_learned = losses.back() < losses.front() && m(0, 44) != 0;
  return grads[0].is_sparse() && has_learned && is_saved ? 0 : 1;
}
