#include <symgrad/autodiff/graph/node_data.hpp>
#include <symgrad/autodiff/runtime/session_state.hpp>

#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

using Rule = std::function<void(Output& x, Output& m, const Output& g)>;

class WithRule final : public Optimizer {
 public:
  explicit WithRule(Rule rule) : Optimizer("WithRule"), rule_(std::move(rule)) {}

 private:
  Operation update(const Variable& variable, const Gradient& gradient) override {
    const auto formula = [&](Output& x, Outputs& slots, const Output& g) { rule_(x, slots[0], g); };
    return apply(variable, {slot(variable, "m")}, gradient, false, formula);
  }

  Rule rule_;
};

const detail::VariableStorage& storage_of(const Session& session, const Variable& variable) {
  return detail::SessionAccess::state(session).storage_of(detail::Handles::node(variable));
}

// The table and then its slot, after two steps on row 0.
Doubles after_steps_of(const Rule& rule, bool is_sparse) {
  Graph graph;
  const Variable table = graph.variable("table", Tensor::from(Doubles{0.1, 0.5, 0.7, 42, -3}));
  WithRule optimizer(rule);
  std::vector<GradientAndVariable> pairs = optimizer.compute_gradients(reduce_sum(gather(table, {0})));
  if (!is_sparse) pairs[0].gradient = pairs[0].gradient.dense();
  const Operation step = optimizer.apply_gradients(pairs);
  Session session(graph);
  session.initialize_variables();
  for (int i = 0; i < 2; ++i) session.run({}, {}, {step});
  Doubles values = doubles(session.read(table));
  std::ranges::copy(doubles(session.read(optimizer.variables()[0])), std::back_inserter(values));
  return values;
}

TEST_CASE("a formula that treats only a few values differently gives the dense result") {
  using O = Output&;
  using G = const Output&;
  const std::vector<Rule> rules = {[](O x, O, G g) { x = where(abs(x - 0.6) < 0.2, 0.6, x) - g; },
                                   [](O x, O, G g) { x = where(equal(x, 42), 0, x - g); },
                                   [](O x, O m, G g) { m = m + g + cast<double>(equal(x, 42)); },
                                   [](O x, O m, G g) { x = x - g - (m = m + where(abs(x - 0.6) < 0.2, 1, g)); },
                                   [](O x, O, G g) { x = x - where(g * (1 / (x - 42)) < 1, g, 1); },
                                   [](O x, O m, G g) { x = where(m > 0, x * 2, x) - g + 0 * (m = m + 1); },
                                   [](O x, O, G g) { x = g - x; },
                                   [](O x, O m, G) { std::swap(x, m); }};
  for (std::size_t i = 0; i < rules.size(); ++i) {
    INFO("rule " << i);
    check_close(after_steps_of(rules[i], true), after_steps_of(rules[i], false), 1e-15);
  }
}

TEST_CASE("assign_rows leaves a packed slot packed") {
  Graph graph;
  const Variable table = graph.variable<float>("table", {1000, 2}, init::zeros());
  Momentum momentum({.learning_rate = 1, .momentum = 0.5});
  const Operation step = momentum.minimize(reduce_sum(gather(table, {5, 6})));
  const Variable slot = momentum.variables()[0];
  Session session(graph);
  session.initialize_variables();
  session.run({}, {}, {step});
  session.run({}, {}, {assign_rows(slot, {6, 900, 6}, Tensor::from<float>({1, 1, 2, 2, 4, 4}, {3, 2}))});
  session.run({}, {}, {assign_add_rows(slot, {7, 7}, 4), assign_sub_rows(slot, {7, 5}, 2)});
  CHECK_THROWS_AS(session.run({}, {}, {assign_rows(slot, {8, 1000}, 9)}), InvalidArgument);
  session.run({}, {}, {step});
  CHECK(storage_of(session, slot).is_packed());
  CHECK(storage_of(session, slot).stored_rows() == 4);
  CHECK(doubles(session.read_rows(slot, {5, 6, 7, 8, 900})) == Doubles{0.5, 0.5, 3, 3, 3, 3, 0, 0, 1, 1});
  CHECK(doubles(session.read_rows(table, {7, 8, 900})) == Doubles{-3, -3, 0, 0, -1, -1});
}

}  // namespace
}  // namespace symgrad::test
