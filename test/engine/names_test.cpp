#include <map>
#include <random>
#include <set>

#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

// A reference implementation of the naming rule.
struct NameModel {
  std::set<std::string> taken;
  std::map<std::string, int> last_suffix;

  std::string take(const std::string& wanted) {
    if (taken.insert(wanted).second) return wanted;
    for (int& suffix = last_suffix.try_emplace(wanted, 1).first->second;; ++suffix) {
      const std::string name = fmt::format("{}_{}", wanted, suffix);
      if (taken.insert(name).second) return name;
    }
  }
};

TEST_CASE("names follow their rule while nodes come, fail and are renamed") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {2});
  const Output other = graph.placeholder<float>("other", {3});
  NameModel model = {{"x", "other"}};
  std::mt19937 random(1);
  Outputs unnamed;
  for (int step = 0; step < 3000; ++step) {
    const std::string scope_name = fmt::format("s{}", random() % 40);
    const Graph::NameScope scope = graph.scope(scope_name);
    const auto kind = random() % 8;
    if (kind == 0) {
      CHECK_THROWS_AS(x + other, InvalidArgument);
      model.taken.erase(model.take(scope_name + "/AddV2"));
    } else if (kind <= 2 && !unnamed.empty()) {
      std::swap(unnamed[random() % unnamed.size()], unnamed.back());
      const std::string old_name = unnamed.back().node().name();
      const std::string wanted = random() % 2 == 0 ? "mine" : fmt::format("AddV2_{}", random() % 60);
      const std::string full = fmt::format("{}/{}", scope_name, wanted);
      REQUIRE(unnamed.back().named(wanted).node().name() == (full == old_name ? full : model.take(full)));
      unnamed.pop_back();
      if (full == old_name) continue;
      model.taken.erase(old_name);
      CHECK_THROWS_AS(graph.node(old_name), NotFound);
    } else {
      REQUIRE(unnamed.emplace_back(x + x).node().name() == model.take(scope_name + "/AddV2"));
    }
  }
  CHECK(graph.nodes().size() == model.taken.size());
  for (const Node& node : graph.nodes()) REQUIRE(graph.node(node.name()) == node);
}

TEST_CASE("a gradient's nodes are named after their forward node, and leave the scope as it was") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {});
  const Graph::NameScope scope = graph.scope("model");
  const Output y = (x * x).named("y");
  const Output slope = gradients(y, {x})[0];
  CHECK(slope.node().name() == "model/gradients/model/y_grad/AddV2");
  CHECK(slope.node().inputs()[1].node().name() == "model/gradients/model/y_grad/MulNoNan_1");
  CHECK((x + x).node().name() == "model/AddV2");
}

}  // namespace
}  // namespace symgrad::test
