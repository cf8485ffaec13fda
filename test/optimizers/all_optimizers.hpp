#pragma once

#include <memory>
#include <nlohmann/json.hpp>

#include "support/numbers.hpp"

namespace symgrad::test {

inline const std::vector<std::string> optimizer_names = {"GradientDescent", "Momentum", "Adagrad", "Adadelta",
                                                         "RMSProp",         "Adam",     "AdaMax",  "Nadam",
                                                         "AdamW",           "Ftrl",     "Lion"};

/// Also has the optimizers whose step is not an elementwise function of the gradient.
inline const std::vector<std::string> all_optimizer_names = [] {
  std::vector<std::string> names = optimizer_names;
  names.insert(names.end(), {"Muon", "Adafactor"});
  return names;
}();

/// `settings` has the names of the options. Those that it lacks keep their defaults.
inline std::unique_ptr<Optimizer> make_optimizer(const std::string& kind, const Hyperparameter& rate,
                                                 const nlohmann::json& settings = nlohmann::json::object()) {
  const auto make = [&]<class Class>(Class*, auto options) -> std::unique_ptr<Optimizer> {
#define TAKE(field) \
  if constexpr (requires { options.field; }) options.field = settings.value(#field, options.field)
    TAKE(momentum);
    TAKE(use_nesterov);
    TAKE(initial_accumulator_value);
    TAKE(rho);
    TAKE(decay);
    TAKE(epsilon);
    TAKE(centered);
    TAKE(beta1);
    TAKE(beta2);
    TAKE(weight_decay);
    TAKE(learning_rate_power);
    TAKE(l1_regularization_strength);
    TAKE(l2_regularization_strength);
    TAKE(l2_shrinkage_regularization_strength);
    TAKE(amsgrad);
    TAKE(steps_per_variable);
    TAKE(lazy);
    TAKE(name);
#undef TAKE
    return std::make_unique<Class>(options);
  };
#define TRY(Class, Options) \
  if (kind == #Class) return make(static_cast<Class*>(nullptr), Options{rate})
  TRY(GradientDescent, GradientDescentOptions);
  TRY(Momentum, MomentumOptions);
  TRY(Adagrad, AdagradOptions);
  TRY(Adadelta, AdadeltaOptions);
  TRY(RMSProp, RMSPropOptions);
  TRY(Adam, AdamOptions);
  TRY(AdaMax, AdamOptions);
  TRY(Nadam, AdamOptions);
  TRY(AdamW, AdamWOptions);
  TRY(Ftrl, FtrlOptions);
  TRY(Lion, LionOptions);
  TRY(Muon, MuonOptions);
  TRY(Adafactor, AdafactorOptions);
#undef TRY
  throw std::invalid_argument(kind);
}

/// Bags of a table's rows, with repeats, then a linear layer. Most rows are never touched.
struct BagModel {
  static constexpr int rows = 60;

  explicit BagModel(DType dtype, double dropout_rate = 0)
      : table(graph.variable("table", dtype, {rows, 19}, init::normal(1))),
        weight(graph.variable("weight", dtype, {19, 3}, init::glorot_uniform())) {
    const Output bags = sparse_segment_mean(table, ids, {0, 0, 0, 1, 1, 2});
    const Output features = dropout(bags + gather(table, gather(ids, {0, 0, 5})), dropout_rate);
    loss = reduce_mean(sparse_softmax_cross_entropy(matmul(features, weight), {2, 0, 1}));
  }

  std::vector<Feed> batch(int step) const {
    std::mt19937 random(step);
    std::vector<std::int64_t> chosen(6);
    for (std::int64_t& id : chosen) id = random() % 12 * 5;
    chosen[2] = chosen[0];
    return {{ids, std::move(chosen)}};
  }

  Graph graph{{.seed = 3}};
  Output ids = graph.placeholder<std::int64_t>("ids", {6});
  Variable table, weight;
  Output loss;
};

inline Session started(const Graph& graph) {
  Session session(graph);
  session.initialize_variables();
  return session;
}

}  // namespace symgrad::test
