// One bad batch stalls a run. The state report of its checkpoint shows why, and editing Adam's slots repairs it.
//
//   ./run example repair_run
//
// The model learns four made-up measurements for each of 200 products. One batch has them in the wrong units, so the
// second moments of its rows become huge. Adam divides each step by their root, and forgets them only by 0.1% a step.
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

constexpr int products = 200;
constexpr int width = 4;
constexpr std::int64_t bad_step = 50;

struct Model {
  sg::Graph graph{{.seed = 1}};
  sg::Output ids = graph.placeholder<int>("ids", {sg::any});
  sg::Output unit = graph.placeholder<float>("unit", {});
  sg::Variable table = graph.variable<float>("table", {products, width}, sg::init::normal(0.1));
  sg::Output measured = unit * sg::sin(sg::outer(sg::cast<float>(ids), {1, 2, 3, 4}));
  sg::Output loss = sg::mean_squared_error(sg::gather(table, ids), measured);
  sg::Adam adam{{.learning_rate = 0.02}};
  sg::Operation train = sg::count_step(adam.minimize(loss));
};

// Returns the loss on all products afterwards.
float train_until(std::int64_t end, const Model& model, sg::Session& session) {
  std::vector<int> all(products);
  std::iota(all.begin(), all.end(), 0);
  sg::Batches batches({all}, {.size = 20});
  for (auto step = session.read(sg::global_step(model.graph)).item<std::int64_t>(); step < end; ++step) {
    session.run({{model.ids, batches.at(step)[0]}, {model.unit, step == bad_step ? 1e9 : 1}}, {}, {model.train});
  }
  return session.run({{model.ids, all}, {model.unit, 1}}, {model.loss})[0].item<float>();
}

// The rows of a slot with an element above a million times its median.
std::vector<std::int64_t> outlying_rows(const sg::Tensor& slot) {
  std::vector<float> sorted = slot.to_vector<float>();
  std::ranges::sort(sorted);
  const float limit = 1e6F * sorted[sorted.size() / 2];
  std::vector<std::int64_t> rows;
  for (std::int64_t row = 0; row < slot.shape()[0]; ++row) {
    if (std::ranges::max(slot.rows(row, row + 1).to_vector<float>()) > limit) rows.push_back(row);
  }
  return rows;
}

// Adam forgets the past of those rows. The weights and all other state stay as they are.
void repair(const Model& model, sg::Session& session) {
  const sg::Variable m = model.adam.get_slot(model.table, "m").value();
  const sg::Variable v = model.adam.get_slot(model.table, "v").value();
  const std::vector<std::int64_t> rows = outlying_rows(session.read(v));
  for (const sg::Variable& slot : {m, v}) session.write_rows(slot, rows, std::vector<float>(rows.size() * width, 0));
  fmt::print("cleared the moments of {} rows\n", rows.size());
}

}  // namespace

int main() try {
  const std::filesystem::path checkpoint =
      std::filesystem::temp_directory_path() / fmt::format("stalled-{}.safetensors", getpid());
  const Model model;
  sg::Session stalled(model.graph);
  stalled.initialize_variables();
  fmt::print("loss at step 500: {:.4f}\n", train_until(500, model, stalled));
  sg::save_checkpoint(stalled, checkpoint);

  // The slot v has a huge maximum, and its histogram shows a few elements far from the rest.
  fmt::print("\n{}\n\n", sg::state_report(checkpoint));

  sg::Session repaired(model.graph);
  sg::restore_checkpoint(repaired, checkpoint);
  std::filesystem::remove(checkpoint);
  repair(model, repaired);
  fmt::print("loss at step 1500, as it was: {:.4f}\n", train_until(1500, model, stalled));
  fmt::print("loss at step 1500, repaired:  {:.4f}\n", train_until(1500, model, repaired));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
