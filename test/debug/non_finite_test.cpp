#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

constexpr float minus_inf = -std::numeric_limits<float>::infinity();
using Floats = std::vector<float>;

// Both ways of asking must give the same report, and leave every variable as it was.
debug::NonFiniteReport trace(const Graph& graph, const std::vector<Feed>& feeds, const Outputs& fetches,
                             const std::vector<Operation>& targets = {}) {
  Session session(graph, {.check_numerics = true});
  session.initialize_variables();
  std::vector<Tensor> before;
  for (const Variable& variable : graph.variables()) before.push_back(detail::deep_copy(session.read(variable)));
  const std::string thrown = message_of<NonFinite>([&] { session.run(feeds, fetches, targets); });
  const std::optional<debug::NonFiniteReport> report = debug::first_non_finite(session, feeds, fetches, targets);
  REQUIRE(report.has_value());
  CHECK(report->message == thrown);
  for (std::size_t i = 0; i < before.size(); ++i)
    CHECK(detail::same_bits(session.read(graph.variables()[i]), before[i]));
  return *report;
}

void check_message(const debug::NonFiniteReport& report, const std::string& line,
                   const std::vector<std::string>& parts) {
  INFO(report.message);
  CHECK(report.message.starts_with(line));
  for (const std::string& part : parts) CHECK_THAT(report.message, ContainsSubstring(part));
}

TEST_CASE("a NaN of the forward pass is traced to its op, line and element") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any, 2});
  const Variable w = graph.variable("w", Tensor::scalar(1.0F));
  const Output p = (x * w).named("p");
  const auto [logarithm, line] = std::pair(log(p), this_line());
  const Output loss = reduce_sum(p * logarithm).named("loss");
  const auto report = trace(graph, {{x, Floats{1, 2, 0, 3}}}, {loss}, {Adam().minimize(loss)});
  CHECK(report.output.name() == logarithm.name());
  CHECK(doubles(report.inputs.at(0)) == Doubles{1, 2, 0, 3});
  check_message(report, line,
                {"Log", "gives -inf", "fetch \"loss\"", "[1, 0]", "\"p\"", "from 0 to 3", "at that element 0",
                 "turns it into NaN"});
}

TEST_CASE("a NaN of the backward pass alone has the line of its forward op") {
  Graph graph;
  const Variable w = graph.variable("w", Tensor::from<float>({4, 0}, {2}));
  const auto [root, line] = std::pair(sqrt(w), this_line());
  const Output loss = reduce_sum(root);
  const auto report = trace(graph, {}, {loss}, {Momentum({.learning_rate = 0.1}).minimize(loss)});
  CHECK(report.output.name().starts_with("gradients/Sqrt_grad/"));
  check_message(report, line, {"in the gradient", "update of \"w\""});
}

TEST_CASE("a NaN in a loop is traced to the op and the step") {
  Graph graph;
  const Output xs = graph.placeholder<float>("xs", {any});
  const Variable w = graph.variable("w", Tensor::scalar(3.0F));
  std::string line;
  const auto step = [&](const Outputs& carry, const Outputs& x) {
    const Output harmless = where(x[0] < 0, log(-carry[0]), carry[0]);
    const auto [root, here] = std::pair(sqrt(harmless - x[0]).named("root"), this_line());
    line = here;
    return ScanResult{{root + 1}, {}};
  };
  const Output loss = scan(step, {w}, {xs}).carry[0];
  const auto report = trace(graph, {{xs, Floats{2, 1, 6, 1}}}, {loss}, {Adam().minimize(loss)});
  CHECK(report.output.name() == "root:0");
  CHECK(report.inputs.at(0).item<float>() == -4);
  check_message(report, line, {"had run 2 times"});
}

TEST_CASE("a NaN in a branch of a while loop is traced, even if the loop would not end without it") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {});
  const auto step = [](const Outputs& v) {
    return cond(v[0] > 2, [&] { return Outputs{v[0] - 1}; }, [&] { return Outputs{sqrt(v[0] - 3).named("root")}; });
  };
  const Output start = where(x > 0, x, log(-x));
  const Output y = while_loop([](const Outputs& v) { return v[0] > 0; }, step, {start})[0];
  CHECK(trace(graph, {{x, 4}}, {y}).output.name() == "root:0");
}

TEST_CASE("an overflow in an optimizer's update is traced to it, dense or sparse") {
  const bool is_sparse = GENERATE(false, true);
  Graph graph;
  const Variable table = graph.variable<float>("table", {700, 3}, init::constant(1));
  const Output rows = is_sparse ? gather(table, {1, 699}) : Output(table);
  const Output loss = reduce_sum(rows * Input({1.0, 1.0, 1e30}));
  Adagrad adagrad({.learning_rate = 0.1});
  const auto [train, line] = std::pair(adagrad.minimize(loss), this_line());
  const auto report = trace(graph, {}, {loss}, {train});
  CHECK_THAT(report.output.node().op_type(), ContainsSubstring("ApplyUpdate"));
  check_message(report, line, {"gives inf", "update of \"table/Adagrad\""});
}

TEST_CASE("a bad feed, variable or assignment is named as such") {
  Graph graph;
  const Output mask = graph.placeholder<float>("mask", {2});
  const auto [x, feed_line] = std::pair(graph.placeholder<float>("x", {2}), this_line());
  const Variable w = graph.variable("w", Tensor::from<float>({1, 1}, {2}));
  const Output y = softmax(x * w + mask);
  const Feed masked = {mask, Floats{0, minus_inf}};
  const auto fed = trace(graph, {masked, {x, Floats{NAN, 1}}}, {y});
  CHECK(fed.output.name() == "x:0");
  check_message(fed, feed_line, {"the feed for \"x\" holds NaN"});

  const auto [bad, line] = std::pair(graph.variable("bad", Tensor::from<float>({1, NAN}, {2})), this_line());
  check_message(trace(graph, {masked, {x, Floats{1, 1}}}, {y}, {assign_add(bad, y)}), line,
                {"the variable \"bad\" holds NaN"});
  CHECK(trace(graph, {{x, Floats{0, 1}}}, {}, {assign(w, (1 / x).named("inverse"))}).output.name() == "inverse:0");
}

TEST_CASE("harmless infinities raise nothing, and hide no harmful one") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {2, 2});
  const Variable w = graph.variable("w", Tensor::scalar(1.0F));
  const Output mask = graph.constant(Tensor::from<float>({0, minus_inf, 0, 0}, {2, 2}));
  const Output safe_log = where(x > 0, log(x) * w, 0);
  const Output growth = exp(x * 10).named("growth");
  const Output loss = reduce_sum(square(softmax(safe_log + mask + growth)));
  const Operation train = GradientDescent({.learning_rate = 0.1}).minimize(loss);
  const std::vector<Feed> healthy = {{x, Floats{-1, 0, 0.1, 0.2}}};
  Session checked(graph, {.check_numerics = true});
  Session plain(graph);
  for (Session* session : {&checked, &plain}) {
    session->initialize_variables();
    CHECK_FALSE(debug::first_non_finite(*session, healthy, {loss}, {train}).has_value());
    session->run(healthy, {loss}, {train});
  }
  CHECK(checked.read(w).item<float>() != 1);
  CHECK(checked.read(w).item<float>() == plain.read(w).item<float>());
  CHECK(trace(graph, {{x, Floats{-1, 0, 0.1, 20}}}, {loss}, {train}).output.name() == "growth:0");
}

TEST_CASE("a replay draws the random values of the failed run, and leaves the stream where it was") {
  Graph graph;
  const Output noise = random_normal(graph, {64});
  const Output root = sqrt(noise);
  Session session(graph, {.check_numerics = true});
  Callable step = session.prepare({}, {root});
  CHECK_ERROR(step(), NonFinite, "Sqrt");
  const Tensor replayed = debug::first_non_finite(session, {}, {root}).value().inputs.at(0);
  CHECK(detail::same_bits(replayed, session.run({}, {noise})[0]));
  CHECK(detail::same_bits(replayed, Session(graph).run({}, {noise})[0]));
}

TEST_CASE("checking numerics changes no bit of healthy training, dense or sparse") {
  Graph graph;
  const Output ids = graph.placeholder<int>("ids", {any});
  const Variable table = graph.variable<float>("table", {50, 19}, init::normal(1));
  const Variable w = graph.variable<float>("w", {19, 37}, init::normal(1));
  const Operation train = Adam().minimize(reduce_mean(square(matmul(gather(table, ids), w))));
  Session checked(graph, {.check_numerics = true});
  Session plain(graph);
  for (Session* session : {&checked, &plain}) {
    session->initialize_variables();
    for (int step = 0; step < 3; ++step) session->run({{ids, {step, 7, 7}}}, {}, {train});
  }
  for (const Variable& variable : graph.variables())
    CHECK(detail::same_bits(checked.read(variable), plain.read(variable)));
}

}  // namespace
}  // namespace symgrad::test
