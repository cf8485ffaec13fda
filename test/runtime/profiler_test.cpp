#include <fstream>
#include <nlohmann/json.hpp>
#include <symgrad/symgrad.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

struct ProfiledModel {
  Graph graph;
  Output x = graph.placeholder<float>("x", {any, 8});
  Variable w = graph.variable<float>("w", {8, 5}, init::normal(1));
  Output y;
  int line = 0;
  Session session{graph};

  ProfiledModel() {
    line = __LINE__ + 1;
    y = tanh(matmul(x, w)) + 1;
    session.initialize_variables();
  }
  void run() { session.run({{x, Tensor::from(std::vector<float>(24), {3, 8})}}, {y}); }
};

TEST_CASE("a profile gives each op's line, work and time for one run") {
  ProfiledModel model;
  model.run();
  const Profiler profiler;
  model.run();
  model.run();
  const Profile profile = profiler.profile();
  CHECK(profile.runs == 2);
  const auto product = std::ranges::find(profile.ops, "MatMul", &Profile::Op::type);
  REQUIRE(product != profile.ops.end());
  CHECK(std::cmp_equal(product->location.line, model.line));
  CHECK(product->flops == 2 * 3 * 8 * 5);
  CHECK(product->bytes == 4 * (3 * 8 + 8 * 5 + 3 * 5));
  CHECK(product->seconds > 0);
  CHECK(product->seconds <= profile.seconds);
  CHECK_THAT(profile.table(), ContainsSubstring(fmt::format("profiler_test.cpp:{}", model.line)));
  CHECK_THAT(profiler.plan(), ContainsSubstring("Tanh"));
}

TEST_CASE("a trace has one event for each call of a kernel") {
  ProfiledModel model;
  const Profiler profiler;
  for (int run = 0; run < 3; ++run) model.run();
  const TemporaryFolder folder;
  profiler.write_chrome_trace(folder.path() / "trace.json");
  const nlohmann::json events = nlohmann::json::parse(std::ifstream(folder.path() / "trace.json"))["traceEvents"];
  CHECK(std::ranges::count_if(events, [](const auto& event) { return event["name"] == "MatMul"; }) == 3);
}

TEST_CASE("only the newest profiler records") {
  ProfiledModel model;
  const Profiler outer;
  {
    const Profiler inner;
    model.run();
    CHECK(inner.profile().runs == 1);
  }
  CHECK(outer.profile().runs == 0);
  model.run();
  CHECK(outer.profile().runs == 1);
}

}  // namespace
}  // namespace symgrad::test
