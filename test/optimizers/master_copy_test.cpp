#include <symgrad/autodiff/runtime/session_state.hpp>

#include "all_optimizers.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

using Pairs = std::vector<GradientAndVariable>;

// The loss is linear, so the gradients are the same whatever the variables' dtype, and they are not exact in 16 bits.
// The matrix is large enough for its update to absorb the gradient's product.
struct LinearModel {
  explicit LinearModel(DType dtype) {
    std::mt19937 random(1);
    const auto constant = [&](const Shape& shape) {
      return graph.constant(random_tensor(random, DType::float32, shape));
    };
    const auto variable = [&](const char* name, const Shape& shape) {
      const Tensor eighths = random_tensor(random, DType::int32, shape, -16, 16);
      const Initializer first = [&](Graph&, const Shape&, DType) {
        return cast(cast<float>(graph.constant(eighths)) / 8, dtype);
      };
      return graph.variable(name, dtype, shape, first);
    };
    table = variable("table", {20, 530});
    matrix = variable("matrix", {100, 99});
    small = variable("small", {3, 7});
    const Output product = matmul(constant({5, 100}) * scale, cast<float>(matrix));
    loss = reduce_sum(cast<float>(gather(table, ids)) * cast<float>(cast<BFloat16>(constant({3, 530}) + 2))) +
           reduce_sum(product * constant({5, 99})) + reduce_sum(cast<float>(small) * constant({3, 7}) * scale);
  }

  std::vector<Feed> batch(int step) const { return {{ids, {step, 7, 7}}, {scale, 0.3 * step - 0.4}}; }

  Graph graph;
  Output ids = graph.placeholder<int>("ids", {3});
  Output scale = graph.placeholder<float>("scale", {});
  Variable table, matrix, small;
  Output loss;
};

struct Training {
  Training(DType dtype, const std::string& kind, const nlohmann::json& settings, bool is_wrapped,
           SessionOptions options)
      : model(dtype), optimizer(make_optimizer(kind, 1e-3, settings)), session(model.graph, options) {
    Pairs pairs = optimizer->compute_gradients(model.loss);
    std::optional<GradientAccumulator> sums;
    if (is_wrapped) pairs = clip_by_global_norm(clip_by_norm(clip_by_value(sums.emplace(pairs).take(), -2, 2), 50), 30);
    REQUIRE(pairs[0].gradient.is_sparse());
    const Operation train = optimizer->apply_gradients(pairs);
    session.initialize_variables();
    for (int step = 0; step < 4; ++step) {
      for (int i = 0; is_wrapped && i < 2; ++i) session.run(model.batch(step + i), {}, {sums->add()});
      session.run(model.batch(step), {}, {train});
    }
  }

  LinearModel model;
  std::unique_ptr<Optimizer> optimizer;
  Session session;
};

void check_against_float32(DType dtype, const std::string& kind, const nlohmann::json& settings, bool is_wrapped,
                           SessionOptions options = {}) {
  const Training wide(DType::float32, kind, settings, is_wrapped, options);
  const Training narrow(dtype, kind, settings, is_wrapped, options);
  const StateReport wide_report = state_report(wide.session);
  const StateReport narrow_report = state_report(narrow.session);
  for (const Variable& variable : narrow.model.graph.trainable_variables()) {
    INFO(kind << ' ' << settings << ' ' << variable.name() << (is_wrapped ? ", wrapped" : ""));
    const Tensor master = narrow.session.read(narrow.optimizer->get_slot(variable, "master").value());
    check_close(master, doubles(wide.session.read(wide.model.graph.variable(variable.name()))), 1e-6, 1e-8);
    CHECK((doubles(narrow.session.read(variable)) == doubles(master.cast(dtype))));
    const NextStep got = narrow_report.at(variable.name()).next_step;
    const NextStep wanted = wide_report.at(variable.name()).next_step;
    check_close({got.relative.value_or(-1), got.effective_rate.value_or(-1)},
                {wanted.relative.value_or(-1), wanted.effective_rate.value_or(-1)}, 1e-4);
  }
  for (const Variable& state : wide.optimizer->variables()) {
    CHECK(narrow.model.graph.variable(state.name()).dtype() == state.dtype());
  }
}

TEST_CASE("a master copy takes the steps of a float32 variable, and the variable is it rounded") {
  for (const std::string& kind : all_optimizer_names) {
    check_against_float32(DType::bfloat16, kind, nlohmann::json::object(), false);
    check_against_float32(DType::float16, kind, {{"lazy", true}, {"steps_per_variable", true}}, true);
  }
  const nlohmann::json amsgrad = {{"amsgrad", true}};
  check_against_float32(DType::bfloat16, "AdamW", amsgrad, false, {.optimize = false});
  check_against_float32(DType::float16, "AdamW", amsgrad, false, {.check_numerics = true});
}

TEST_CASE("the other slots of a 16-bit table stay packed") {
  const Training run(DType::bfloat16, "Adam", nlohmann::json::object(), false, {});
  const Variable v = *run.optimizer->get_slot(run.model.table, "v");
  const detail::VariableStorage& storage =
      detail::SessionAccess::state(run.session).storage_of(detail::Handles::node(v));
  CHECK(storage.is_packed());
  CHECK(storage.stored_rows() == 5);
}

TEST_CASE("a variable that is written or restored without its master copy wins") {
  const bool is_sparse = GENERATE(false, true);
  Graph graph;
  const Variable w = graph.variable<BFloat16>("w", {2}, init::constant(1));
  GradientDescent descent({0x1p-10});
  const Operation step = descent.minimize(reduce_sum(is_sparse ? gather(w, {0, 1}) : w));
  const Variable master = *descent.get_slot(w, "master");
  CHECK(master.name() == "w/GradientDescent_master");
  Session session = started(graph);
  CHECK(doubles(session.read(master)) == Doubles{1, 1});
  session.run({}, {}, {step});
  CHECK(doubles(session.read(w)) == Doubles{1, 1});
  session.write_rows(w, {1}, 8);
  for (int i = 0; i < 3; ++i) session.run({}, {}, {step});
  CHECK(doubles(session.read(master)) == Doubles{1 - 0x4p-10, 8 - 0x3p-10});
  CHECK(doubles(session.read(w)) == Doubles{1 - 0x4p-10, 8});

  const TemporaryFolder folder;
  save_checkpoint(session, folder / "all");
  save_checkpoint(session, folder / "weights", {.only = [](const Variable& variable) { return variable.trainable(); }});
  Session resumed(graph);
  restore_checkpoint(resumed, folder / "weights", {.allow_missing = true});
  resumed.initialize_variables();
  CHECK(doubles(resumed.read(master)) == doubles(session.read(w)));
  restore_checkpoint(resumed, folder / "all");
  CHECK(doubles(resumed.read(master)) == doubles(session.read(master)));
}

TEST_CASE("check_numerics notices a master copy that float16 cannot hold") {
  const bool is_sparse = GENERATE(false, true);
  Graph graph;
  const Variable w = graph.variable<Float16>("w", {2}, init::constant(60'000));
  const Operation step = GradientDescent({10'000}).minimize(-reduce_max(is_sparse ? gather(w, {0}) : w[0]));
  Session session(graph, {.check_numerics = true});
  session.initialize_variables();
  CHECK_THROWS_AS(session.run({}, {}, {step}), NonFinite);
  CHECK(doubles(session.read(w)) == Doubles(2, 60'000));
}

TEST_CASE("the average of a 16-bit variable is float32, and two swaps lose none of it") {
  Graph graph;
  const Variable w = graph.variable<BFloat16>("w", {}, init::constant(1));
  GradientDescent descent({1});
  const MovingAverage averages({w}, {.decay = 0.999});
  const Operation step = averages.update_after(descent.minimize(-Output(w)));
  Session session = started(graph);
  for (int i = 0; i < 2; ++i) session.run({}, {}, {step});
  const Tensor average = session.read(*averages.average(w));
  check_close(average, {2.001}, 1e-7);
  session.run({}, {}, {averages.swap()});
  CHECK(doubles(session.read(w)) == Doubles{2});
  session.run({}, {}, {averages.swap()});
  CHECK(doubles(session.read(w)) == Doubles{3});
  CHECK(doubles(session.read(*averages.average(w))) == doubles(average));
}

TEST_CASE("LBFGS refuses a 16-bit variable") {
  Graph graph;
  const Variable w = graph.variable<BFloat16>("w", {}, init::constant(1));
  CHECK_ERROR(LBFGS(square(w)), InvalidArgument, this_line(), "float32 or float64");
}

}  // namespace
}  // namespace symgrad::test
