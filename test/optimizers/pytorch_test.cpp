// Against the runs of tools/pytorch/optimizer_runs.py.
#include "all_optimizers.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

const Tensor& recorded(const std::string& name) {
  static const Safetensors runs = read_safetensors(data_path("optimizers/pytorch_runs.safetensors"));
  return runs.tensors.at(name);
}

std::string parameter_of(std::string variable) {
  std::ranges::replace(variable, '/', '.');
  return variable;
}

Tensor transposed(const std::string& /*variable*/, const Tensor& stored) { return stored.transpose(); }

// Its layers keep their matrices as the transposes of PyTorch's.
struct TwoLayers {
  explicit TwoLayers(DType dtype) {
    const Output x = graph.constant(recorded("start/x").cast(dtype));
    const Output y = layers::Dense("out", 3, {.use_bias = false})(tanh(layers::Dense("fc", 7)(x)));
    loss = reduce_mean(square(y - graph.constant(recorded("start/y").cast(dtype))));
    weights = graph.variables();
    matrices = {graph.variable("fc/weight"), graph.variable("out/weight")};
  }

  void load(const std::string& run) {
    for (const Variable& w : weights) {
      session.write(w, recorded(run + "/" + parameter_of(w.name())).transpose().cast(w.dtype()));
    }
    session.initialize_variables();
  }
  void train(const Operation& step, int count = 10) {
    for (int i = 0; i < count; ++i) session.run({}, {}, {step});
  }
  void check(const std::string& run, double tolerance) const {
    for (const Variable& w : weights) {
      INFO(run << ' ' << w.name());
      check_close(session.read(w).transpose(), doubles(recorded(run + "/" + parameter_of(w.name()))), 0, tolerance);
    }
  }

  Graph graph;
  Session session{graph};
  Output loss;
  std::vector<Variable> weights, matrices;
};

const PyTorchAdamOptions by_name = {.name_in_file = parameter_of, .transform = transposed};
const PyTorchAdamOptions by_index = {
    .name_in_file = [](const std::string& name) { return name == "fc/weight" ? "0"
                                                         : name == "fc/bias" ? "1"
                                                                             : "2"; },
    .transform = transposed};
const AdamWOptions with_amsgrad = {
    .learning_rate = 0.01, .beta1 = 0.8, .beta2 = 0.9, .amsgrad = true, .steps_per_variable = true};

TEST_CASE("a run of PyTorch's AdamW is resumed") {
  TwoLayers model(DType::float32);
  AdamW adamw({.learning_rate = 0.01, .weight_decay = 0.1, .steps_per_variable = GENERATE(false, true)});
  const Operation step = adamw.minimize(model.loss);
  const RestoreReport report =
      restore_pytorch_adam(model.session, adamw, data_path("optimizers/adamw_state.safetensors"), by_name);
  CHECK(report.restored == std::vector<std::string>{"fc/weight", "fc/bias", "out/weight"});
  model.load("adamw/halfway");
  model.train(step);
  model.check("adamw", 1e-6);
}

TEST_CASE("a run with amsgrad is resumed, whose parameters have had different numbers of steps") {
  TwoLayers model(DType::float32);
  AdamW adamw(with_amsgrad);
  const Operation step = adamw.minimize(model.loss);
  model.load("amsgrad/halfway");
  restore_pytorch_adam(model.session, adamw, data_path("optimizers/amsgrad_state.safetensors"), by_index);
  model.train(step);
  model.check("amsgrad", 1e-6);
}

TEST_CASE("a state is found however it was flattened") {
  const std::string pattern =
      GENERATE("state.{0}.{1}", "optimizer.state.{0}.{1}", "{0}/{1}", "{0}_{1}", "{1}.{0}", "optimizer_state/{1}/{0}");
  const bool has_one_step = GENERATE(false, true);
  Safetensors file;
  for (const auto& [name, tensor] : read_safetensors(data_path("optimizers/adamw_state.safetensors")).tensors) {
    const std::string field = name.substr(name.rfind('.') + 1);
    if (field == "step" && has_one_step) {
      file.tensors["step"] = Tensor::from<std::int64_t>({10});
    } else {
      file.tensors[fmt::format(fmt::runtime(pattern), name.substr(0, name.rfind('.')), field)] = tensor;
    }
  }
  const TemporaryFolder folder;
  write_safetensors(folder / "state", file);
  TwoLayers model(DType::float64);
  AdamW adamw({.learning_rate = 0.01, .weight_decay = 0.1});
  const Operation step = adamw.minimize(model.loss);
  model.load("adamw/halfway");
  restore_pytorch_adam(model.session, adamw, folder / "state", by_name);
  model.train(step);
  model.check("adamw", 1e-6);
}

TEST_CASE("a state that does not fit says why, and changes nothing") {
  TwoLayers model(DType::float32);
  AdamW plain;
  AdamW shared({.name = "shared", .amsgrad = true});
  AdamW own({.name = "own", .steps_per_variable = true});
  AdaMax other;
  const auto named = data_path("optimizers/adamw_state.safetensors");
  const auto indexed = data_path("optimizers/amsgrad_state.safetensors");
  Session& session = model.session;
  CHECK_ERROR(restore_pytorch_adam(session, plain, named), InvalidArgument, "call minimize first");
  for (Optimizer* optimizer : std::array<Optimizer*, 4>{&plain, &shared, &own, &other}) {
    (void)optimizer->minimize(model.loss);
  }
  model.load("start");
  const std::string before = to_json(state_report(session));
  CHECK_ERROR(restore_pytorch_adam(session, other, named), InvalidArgument, this_line(), "is no AdamW");
  CHECK_ERROR(restore_pytorch_adam(session, plain, named), InvalidArgument, this_line(), "no name matches",
              "fc.bias.step");
  CHECK_ERROR(restore_pytorch_adam(session, plain, named, {.name_in_file = parameter_of}), InvalidArgument,
              "\"fc.weight.exp_avg\" is float32[7, 4]", "a transform can transpose it");
  CHECK_ERROR(restore_pytorch_adam(session, plain, indexed, by_index), InvalidArgument, "amsgrad");
  CHECK_ERROR(restore_pytorch_adam(session, shared, named, by_name), InvalidArgument, "lacks the max_exp_avg_sq");
  CHECK_ERROR(restore_pytorch_adam(session, shared, indexed, by_index), InvalidArgument, "has had 3 steps",
              "has had 13", "steps_per_variable");

  const TemporaryFolder folder;
  const auto edited = [&](const std::function<void(std::map<std::string, Tensor>&)>& edit) {
    Safetensors file = read_safetensors(named);
    edit(file.tensors);
    write_safetensors(folder / "state", file);
    return folder / "state";
  };
  const auto with = [&](const std::string& name, const Tensor& value) {
    return edited([&](auto& tensors) { tensors[name] = value; });
  };
  CHECK_ERROR(restore_pytorch_adam(session, plain, with("out.weight.step", Tensor::scalar(1.5)), by_name),
              InvalidArgument, "no count of steps");
  CHECK_ERROR(restore_pytorch_adam(session, plain, with("out.weight.exp_avg_sq", Tensor::scalar(1)), by_name),
              InvalidArgument, "after the transform");
  CHECK_ERROR(restore_pytorch_adam(session, plain, with("fc.bias/step", Tensor::scalar(1)), by_name), InvalidArgument,
              "both");
  CHECK_ERROR(restore_pytorch_adam(session, plain, with("lr", Tensor::scalar(1)), by_name), InvalidArgument,
              "allow_unused");
  const auto without_bias = edited([](auto& tensors) {
    std::erase_if(tensors, [](const auto& pair) { return pair.first.starts_with("fc.bias"); });
  });
  CHECK_ERROR(restore_pytorch_adam(session, own, without_bias, by_name), InvalidArgument, "allow_missing");
  PyTorchAdamOptions lenient = by_name;
  lenient.allow_missing = true;
  CHECK_ERROR(restore_pytorch_adam(session, plain, without_bias, lenient), InvalidArgument, "steps_per_variable");
  CHECK(to_json(state_report(session)) == before);

  CHECK(restore_pytorch_adam(session, own, without_bias, lenient).missing == std::vector<std::string>{"fc/bias"});
  check_close(session.read(*own.get_slot(model.graph.variable("fc/bias"), "beta1_power")), {0.9});
  check_close(session.read(*own.get_slot(model.graph.variable("fc/weight"), "beta1_power")), {std::pow(0.9, 11)});
}

TEST_CASE("a variable that joins after 5,000 steps moves as in PyTorch") {
  const AdamWOptions options = {.learning_rate = 1e-4, .steps_per_variable = true};
  TwoLayers model(DType::float64);
  AdamW adamw(options);
  const Operation first = adamw.minimize(model.loss, {model.matrices[1]});
  model.load("start");
  model.train(first, 5000);
  const TemporaryFolder folder;
  save_checkpoint(model.session, folder / "state");

  const Operation second = adamw.minimize(model.loss);
  model.session.initialize_variables();
  model.train(second);
  model.check("late", 1e-12);

  TwoLayers resumed(DType::float64);
  const Operation step = AdamW(options).minimize(resumed.loss);
  restore_checkpoint(resumed.session, folder / "state", {.allow_missing = true});
  resumed.session.initialize_variables();
  resumed.train(step);
  resumed.check("late", 1e-12);
}

TEST_CASE("Muon matches PyTorch's in float64") {
  const std::map<std::string, MuonOptions> cases = {
      {"muon", {}},
      {"muon_rms", {.learning_rate = 0.02, .nesterov = false, .adjust_lr_fn = MuonAdjustment::match_rms_adamw}},
      {"muon_spectral", {0.02, 0.3, 0.5, true, {2, -1.5, 0.5}, 0.3, 3, MuonAdjustment::spectral_unclamped}}};
  for (const auto& [run, options] : cases) {
    TwoLayers model(DType::float64);
    Muon muon(options);
    const Operation step = muon.minimize(model.loss, model.matrices);
    model.load("start");
    model.train(step);
    model.check(run, 1e-12);
    check_close(model.session.read(*muon.get_slot(model.matrices[0], "momentum_buffer")).transpose(),
                doubles(recorded(run + "/fc.weight/momentum_buffer")), 1e-10);
    CHECK(get_optimizer_variables(muon).size() == 2);
  }
}

// The weights move by up to 0.13, and bfloat16 has 8 bits.
TEST_CASE("Muon is within bfloat16's precision of PyTorch's unmodified one") {
  TwoLayers model(DType::float32);
  const Operation step = Muon({.learning_rate = 0.02}).minimize(model.loss, model.matrices);
  model.load("start");
  model.train(step);
  model.check("muon_bfloat16", 3e-3);
}

TEST_CASE("Muon counts a plain matrix as [outputs, inputs], unless it is told otherwise") {
  const auto step_of = [](const MuonOptions& options) {
    Graph graph;
    const Variable w = graph.variable<double>("w", {4, 1}, init::zeros());
    const Operation step = Muon(options).minimize(reduce_sum(w));
    Session session = started(graph);
    session.run({}, {}, {step});
    return session.read(w);
  };
  check_close(step_of({.learning_rate = 1, .ns_steps = 0}), Doubles(4, -1));
  check_close(step_of({.learning_rate = 1, .ns_steps = 0, .inputs_first = [](const Variable&) { return true; }}),
              Doubles(4, -0.5));
}

TEST_CASE("Adafactor matches PyTorch's") {
  const std::map<std::string, AdafactorOptions> cases = {
      {"adafactor", {}}, {"adafactor_float32", {}}, {"adafactor_tuned", {0.4, -0.5, 0.01, 0.6, 1.1, 0.1}}};
  for (const auto& [run, options] : cases) {
    const DType dtype = recorded(run + "/fc.bias").dtype();
    const double tolerance = dtype == DType::float32 ? 1e-6 : 1e-12;
    TwoLayers model(dtype);
    Adafactor adafactor(options);
    const Operation step = adafactor.minimize(model.loss);
    model.load("start");
    model.train(step);
    model.check(run, tolerance);
    CHECK(adafactor.get_slot_names() == std::vector<std::string>{"col_var", "row_var", "step", "variance"});
    const auto check_slot = [&](const char* variable, const char* slot, const char* theirs) {
      check_close(model.session.read(*adafactor.get_slot(model.graph.variable(variable), slot)),
                  doubles(recorded(run + theirs)), 10 * tolerance);
    };
    check_slot("fc/weight", "row_var", "/fc.weight/col_var");
    check_slot("fc/weight", "col_var", "/fc.weight/row_var");
    check_slot("fc/bias", "variance", "/fc.bias/variance");
    check_slot("fc/bias", "step", "/fc.bias/step");
  }
  for (const std::string name : {"scalar", "stack"}) {
    Graph graph;
    const Variable x = graph.variable("x", recorded(name + "/start"));
    const Operation step = Adafactor().minimize(reduce_sum(pow(x, 4)));
    Session session = started(graph);
    for (int i = 0; i < 10; ++i) session.run({}, {}, {step});
    check_close(session.read(x), doubles(recorded(name + "/end")), 1e-12);
  }
}

TEST_CASE("Muon and Adafactor refuse bad input, and take zero gradients and empty variables") {
  CHECK_ERROR(Muon({.ns_steps = 100}), InvalidArgument, this_line(), "ns_steps");
  CHECK_ERROR(Muon({.momentum = -1}), InvalidArgument, "momentum");
  CHECK_ERROR(Adafactor({.d = 0.5}), InvalidArgument, "d must be");
  CHECK_ERROR(Adafactor({.beta2_decay = 0.8}), InvalidArgument, "beta2_decay");
  CHECK_ERROR(Muon().minimize(TwoLayers(DType::float32).loss), InvalidArgument, this_line(), "only matrices",
              "fc/bias");
  for (const char* kind : {"Muon", "Adafactor"}) {
    Graph graph;
    const Variable w = graph.variable<float>("w", {2, 3}, init::constant(1));
    const Variable empty = graph.variable<float>("empty", {0, 3}, init::zeros());
    const auto optimizer = make_optimizer(kind, 0.1, {{"weight_decay", 0}, {"epsilon", 0}});
    const Operation step = optimizer->minimize(0 * reduce_sum(w) + reduce_sum(empty));
    Session session(graph, {.check_numerics = true});
    session.initialize_variables();
    session.run({}, {}, {step});
    CHECK(doubles(session.read(w)) == Doubles(6, 1));
  }
}

}  // namespace
}  // namespace symgrad::test
