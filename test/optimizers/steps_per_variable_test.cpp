#include "all_optimizers.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

// The gradients of its two variables do not depend on each other.
struct EarlyAndLate {
  EarlyAndLate(const std::string& kind, bool steps_per_variable, bool lazy = false)
      : optimizer(make_optimizer(kind, 0.01, {{"steps_per_variable", steps_per_variable}, {"lazy", lazy}})) {}

  void train(const std::vector<Variable>& variables, int steps) {
    const Operation step = optimizer->minimize(loss, variables);
    session.initialize_variables();
    for (int i = 0; i < steps; ++i) session.run({}, {}, {step});
  }

  Graph graph;
  Session session{graph};
  Variable early = graph.variable<float>("early", {2}, init::constant(1));
  Variable late = graph.variable<float>("late", {5, 2}, init::constant(2));
  Output loss = reduce_sum(square(early)) + reduce_sum(square(gather(late, {3, 1, 3})));
  std::unique_ptr<Optimizer> optimizer;
};

TEST_CASE("with steps_per_variable, a late variable moves as if training began with it") {
  const std::string kind = GENERATE("Adam", "AdaMax", "Nadam", "AdamW");
  const bool lazy = GENERATE(false, true);
  EarlyAndLate joined(kind, true, lazy);
  joined.train({joined.early}, 20);
  joined.train({joined.early, joined.late}, 3);
  EarlyAndLate alone(kind, false, lazy);
  alone.train({alone.late}, 3);
  CHECK(doubles(joined.session.read(joined.late)) == doubles(alone.session.read(alone.late)));

  const StateReport report = state_report(joined.session);
  CHECK(report.at("early/" + kind + "_1").slot == "v");
  CHECK(report.at("early/" + kind + "_beta1_power").of == "early");
  check_close(joined.session.read(*joined.optimizer->get_slot(joined.early, "beta1_power")), {std::pow(0.9, 24)});
}

TEST_CASE("steps_per_variable can be switched on when a run resumes") {
  const std::string kind = GENERATE("Adam", "AdaMax");
  const TemporaryFolder folder;
  EarlyAndLate saved(kind, false);
  saved.train({saved.early}, 7);
  save_checkpoint(saved.session, folder / "state");
  saved.train({saved.early}, 3);

  EarlyAndLate same(kind, true);
  same.train({same.early}, 0);
  CHECK(restore_checkpoint(same.session, folder / "state").unused.empty());

  EarlyAndLate resumed(kind, true);
  resumed.train({resumed.early, resumed.late}, 0);
  restore_checkpoint(resumed.session, folder / "state", {.allow_missing = true});
  resumed.train({resumed.early, resumed.late}, 3);
  EarlyAndLate alone(kind, false);
  alone.train({alone.late}, 3);
  CHECK(doubles(resumed.session.read(resumed.early)) == doubles(saved.session.read(saved.early)));
  CHECK(doubles(resumed.session.read(resumed.late)) == doubles(alone.session.read(alone.late)));
}

TEST_CASE("switching steps_per_variable off is an error, unless the optimizer's state is left out") {
  const TemporaryFolder folder;
  EarlyAndLate saved("Adam", true);
  saved.train({saved.early}, 7);
  save_checkpoint(saved.session, folder / "state");
  EarlyAndLate resumed("Adam", false);
  resumed.train({resumed.early}, 0);
  RestoreOptions options = {.allow_missing = true, .allow_unused = true};
  CHECK_ERROR(restore_checkpoint(resumed.session, folder / "state", options), InvalidArgument, this_line(),
              "steps_per_variable");
  options.name_in_file = [](const std::string& name) { return name.find("Adam") == std::string::npos ? name : ""; };
  CHECK(restore_checkpoint(resumed.session, folder / "state", options).restored ==
        std::vector<std::string>{"early", "late"});
}

}  // namespace
}  // namespace symgrad::test
