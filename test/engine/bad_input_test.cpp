#include "support/cores.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

using Ints = std::vector<std::int32_t>;

// A model whose step writes several variables and draws random values.
struct Model {
  Graph graph{{.seed = 3}};
  Output ids = graph.placeholder<std::int32_t>("ids", {any});
  Output bags = graph.placeholder<std::int32_t>("bags", {any});
  Output labels = graph.placeholder<std::int32_t>("labels", {any});
  Variable table = graph.variable<float>("table", {10, 4}, init::normal(1));
  Variable weight = graph.variable<float>("weight", {4, 3}, init::normal(1));
  Variable steps = graph.variable<std::int64_t>("steps", {}, init::zeros());
  std::pair<Output, std::string> means = {sparse_segment_mean(table, ids, bags), this_line()};
  Output logits = matmul(dropout(means.first, 0.2), weight);
  std::pair<Output, std::string> losses = {sparse_softmax_cross_entropy(logits, labels), this_line()};
  Operation step = group({assign_add(steps, 1), Adam().minimize(losses.first)});

  void train(Session& session, const Ints& some_ids = {1, 2, 9}, const Ints& some_bags = {0, 0, 1},
             const Ints& some_labels = {2, 0}) const {
    session.run({{ids, some_ids}, {bags, some_bags}, {labels, some_labels}}, {}, {step});
  }

  // A session that has made `attempt` between two steps must end like one that has not.
  void check_leaves_no_trace(const std::function<void(Session&)>& attempt) const {
    for (const bool optimize : {true, false}) {
      Session tried(graph, {.optimize = optimize});
      Session spared(graph, {.optimize = optimize});
      for (Session* session : {&tried, &spared}) {
        session->initialize_variables();
        train(*session);
        if (session == &tried) attempt(tried);
        train(*session, {0, 1, 5});
      }
      for (const Variable& variable : graph.variables()) {
        INFO(variable.name());
        CHECK(detail::same_bits(tried.read(variable), spared.read(variable)));
      }
    }
  }
};

TEST_CASE_METHOD(Model, "a wrong shape or dtype is refused when the node is built") {
  const std::size_t nodes = graph.nodes().size();
  CHECK_ERROR(matmul(weight, table), InvalidArgument, this_line(), "MatMul", "3 and 10", "[4, 3]", "[10, 4]");
  CHECK_ERROR(weight + table, InvalidArgument, this_line(), "do not broadcast", "[4, 3]", "[10, 4]");
  CHECK_ERROR(weight * ids, InvalidArgument, this_line(), "float32", "int32");
  CHECK_ERROR(assign(weight, table), InvalidArgument, this_line(), "[4, 3]", "[10, 4]");
  CHECK_ERROR(exp(ids), InvalidArgument, this_line(), "int32");
  CHECK(graph.nodes().size() == nodes);
  CHECK_ERROR(ids * 0.5, InvalidArgument, this_line(), "0.5", "int32");
  CHECK_ERROR(reshape(weight, {5, -1}), InvalidArgument, this_line(), "12 elements");
  CHECK_ERROR(reduce_sum(weight, {{2}}), InvalidArgument, this_line(), "axis 2");
  CHECK_ERROR(Output() + weight, InvalidArgument, this_line(), "empty");
  CHECK_ERROR(graph.placeholder<float>("ids", {}), InvalidArgument, this_line(), "\"ids\" is taken");
}

TEST_CASE_METHOD(Model, "a feed of the wrong shape or dtype is refused") {
  check_leaves_no_trace([&](Session& session) {
    const auto with_ids = [&](const Argument& value) {
      return std::vector<Feed>{{ids, value}, {bags, Ints{0, 1}}, {labels, Ints{0, 1}}};
    };
    const Tensor matrix = Tensor::from(Ints{1, 2}, {2, 1});
    CHECK_ERROR(session.run(with_ids(matrix), {}, {step}), InvalidArgument, this_line(), "\"ids\"", "[?]", "[2, 1]");
    CHECK_ERROR(session.run(with_ids(std::vector{1.F, 2.F}), {}, {step}), InvalidArgument, this_line(), "int32",
                "float32");
    CHECK_ERROR(session.write(weight, {1.F, 2.F}), InvalidArgument, this_line(), "\"weight\"", "2 values");
    CHECK_ERROR(train(session, {1, 2}), InvalidArgument, means.second, "2 and 3");
    CHECK_ERROR(train(session, {1, 2, 3}, {0, 1, 2}), InvalidArgument, losses.second, "3 and 2");
  });
}

TEST_CASE_METHOD(Model, "a missing feed is named") {
  check_leaves_no_trace([&](Session& session) {
    CHECK_ERROR(session.run({{ids, 1}}, {}, {step}), FailedPrecondition, this_line(), "\"bags\"", "\"labels\"");
    CHECK_ERROR(session.prepare({ids, bags}, {}, {step}), FailedPrecondition, this_line(), "\"labels\"");
    CHECK_ERROR(session.prepare({ids, bags, labels}, {}, {step})(1, 0), FailedPrecondition, this_line(), "\"labels\"");
  });
}

TEST_CASE_METHOD(Model, "an index out of range is named") {
  const std::pair<Output, std::string> rows = {gather(table, ids), this_line()};
  const Operation descent = GradientDescent({.learning_rate = 1}).minimize(rows.first);
  check_leaves_no_trace([&](Session& session) {
    CHECK_ERROR(train(session, {1, 10, 2}), InvalidArgument, means.second, "indices[1] = 10", "[0, 10)");
    CHECK_ERROR(train(session, {1, 2, -1}), InvalidArgument, means.second, "indices[2] = -1");
    CHECK_ERROR(train(session, {1, 2, 3}, {0, 0, 1}, {0, 3}), InvalidArgument, losses.second, "labels[1] = 3");
    CHECK_ERROR(session.run({{ids, 10}}, {rows.first}), InvalidArgument, rows.second, "indices[0] = 10");
    // This step does not need the gathered rows, so only the update can notice.
    CHECK_ERROR(session.run({{ids, Ints{0, 10}}}, {}, {descent}), InvalidArgument, __FILE__, "indices[1] = 10");
    CHECK_ERROR(session.read_rows(table, {10}), InvalidArgument, this_line(), "row 10");
  });
}

TEST_CASE_METHOD(Model, "a bad label deep in a large batch is named by its index in the batch") {
  Ints rows(20'000);
  std::iota(rows.begin(), rows.end(), 0);
  Ints bad(rows.size());
  bad[17'001] = 7;
  check_leaves_no_trace([&](Session& session) {
    CHECK_ERROR(train(session, Ints(rows.size()), rows, bad), InvalidArgument, losses.second, "labels[17001] = 7");
  });
}

TEST_CASE_METHOD(Model, "unsorted segment ids are refused") {
  check_leaves_no_trace([&](Session& session) {
    CHECK_ERROR(train(session, {1, 2, 3}, {1, 0, 1}), InvalidArgument, means.second, "sorted", "segment_ids[1] = 0");
  });
}

TEST_CASE_METHOD(Model, "an uninitialized variable is named") {
  Session session(graph);
  session.write(steps, 5);
  CHECK_ERROR(session.read(table), FailedPrecondition, this_line(), "uninitialized", "\"table\"");
  CHECK_ERROR(session.run({}, {weight * 2}), FailedPrecondition, this_line(), "uninitialized", "\"weight\"");
  CHECK_ERROR(train(session), FailedPrecondition, __FILE__, "uninitialized");
  CHECK(session.read(steps).item<std::int64_t>() == 5);
  CHECK_FALSE(session.is_initialized(table));
}

TEST_CASE_METHOD(Model, "zero_initializer works once") {
  const Output zeros = zero_initializer(weight);
  check_leaves_no_trace([&](Session& session) {
    const std::vector<Operation> both = {assign_add(steps, 1), zeros};
    CHECK_ERROR(session.run({}, {}, both), InvalidArgument, this_line(), "already initialized", "\"weight\"");
  });
  Session session(graph);
  CHECK(doubles(session.run({}, {zeros})[0]) == Doubles(12, 0));
  CHECK_ERROR(session.run({}, {zeros}), InvalidArgument, this_line(), "already initialized");
  session.initialize_variables();
  CHECK(doubles(session.read(weight)) == Doubles(12, 0));
}

TEST_CASE_METHOD(Model, "an op with no gradient is named") {
  static const OpDef mystery = {.name = "Mystery", .signature = "x: T -> y: T", .infer = same_as_input};
  const std::pair<Output, std::string> y = {apply_op(mystery, {weight})[0], this_line()};
  CHECK_ERROR(gradients(y.first, {weight}), NotFound, y.second, "Mystery", "gradient");
  Adam adam;
  CHECK_ERROR(adam.minimize(y.first), NotFound, y.second, "Mystery");
  CHECK(adam.variables().empty());
}

TEST_CASE_METHOD(Model, "handles of two graphs do not mix") {
  Graph other;
  const Variable stranger = other.variable<float>("stranger", {4, 3}, init::zeros());
  CHECK_ERROR(weight + stranger, InvalidArgument, this_line(), "\"stranger\"", "another graph");
  CHECK_ERROR(gradients(logits, {stranger}), InvalidArgument, this_line(), "another graph");
  CHECK_ERROR(group({step, assign_add(stranger, 1)}), InvalidArgument, this_line(), "another graph");
  check_leaves_no_trace([&](Session& session) {
    CHECK_ERROR(session.run({}, {stranger}, {assign_add(steps, 1)}), InvalidArgument, this_line(), "another graph");
    CHECK_ERROR(session.run({}, {}, {assign_add(stranger, 1)}), InvalidArgument, this_line(), "another graph");
    CHECK_ERROR(session.read(stranger), InvalidArgument, this_line(), "another graph");
  });
}

TEST_CASE("a seed of ones is checked against the shape that y has in the run") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any});
  const Output seed = graph.constant(Tensor::from(std::vector<float>{1}, {1}));
  const Output dx = gradients(square(x), {x}, {.seed = seed})[0];
  Session session(graph);
  CHECK(session.run({{x, std::vector<float>{3}}}, {dx})[0].item<float>() == 6);
  const std::vector<float> three = {1, 2, 3};
  CHECK_ERROR(session.run({{x, three}}, {dx}), InvalidArgument, "shapes");
}

TEST_CASE("of the ops that meet a bad index in one phase, the same one is named on any number of threads") {
  Graph graph;
  const Output ids = graph.placeholder<std::int32_t>("ids", {any});
  const Variable table = graph.variable<float>("table", {1000, 8}, init::normal(1));
  const auto [rows, line] = std::pair(gather(table, ids), this_line());
  const Output centered = rows - reduce_mean(rows, {.axes = {0}});
  const Operation train = Adagrad({.learning_rate = 0.1}).minimize(reduce_sum(square(centered)));
  Ints values(50'000, 7);
  values[49'000] = 1000;
  for (const int threads : {1, 2, 5}) {
    const AssumedCores cores(threads);
    Session session(graph, {.threads = threads});
    session.initialize_variables();
    CHECK_ERROR(session.run({{ids, values}}, {}, {train}), InvalidArgument, line, "GatherV2 \"",
                "indices[49000] = 1000");
  }
}

}  // namespace
}  // namespace symgrad::test
