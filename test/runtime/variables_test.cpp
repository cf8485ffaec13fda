#include <symgrad/symgrad.hpp>

#include "support/catch.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("a graph finds a variable by its name") {
  Graph graph;
  const Variable w = graph.variable<float>("w", {2}, init::zeros());
  Adam adam;
  const Operation train = adam.minimize(reduce_sum(w).named("loss"));
  CHECK(graph.variable("w") == w);
  CHECK(graph.variable("w/Adam_1") == *adam.get_slot(w, "v"));
  CHECK_ERROR(graph.variable("loss"), NotFound, "variables_test.cpp:", "no variable \"loss\"");
  CHECK_ERROR(graph.variable("v"), NotFound, "no variable \"v\"");
}

TEST_CASE("numbers in braces take the dtype of what they are fed to") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any, 2});
  const Variable counts = graph.variable<std::int64_t>("counts", {2}, init::zeros());
  Session session(graph);
  CHECK(to_string(session.run({{x, {1, 2, 3, 4}}}, {x / 2})[0]) == "[[0.5, 1], [1.5, 2]]");
  CHECK(session.run({{x, {0.1, 0.2}}}, {x})[0].to_vector<float>() == std::vector{0.1F, 0.2F});
  session.write(counts, {3, 4});
  CHECK_ERROR(session.write(counts, {5.0, 0.5}), InvalidArgument, "int64[2]", "the number 0.5");
  CHECK(session.read(counts).to_vector<std::int64_t>() == std::vector<std::int64_t>{3, 4});
  CHECK_ERROR(session.run({{x, std::vector{1.0, 2.0}}}, {x}), InvalidArgument, "nothing converts silently");
}

TEST_CASE("after a reset, training repeats its first steps") {
  Graph graph({.seed = 1});
  const Variable table = graph.variable<float>("table", {5, 2}, init::normal(1));
  const Output ids = graph.placeholder<int>("ids", {any});
  Adam adam({.learning_rate = 0.1});
  const Operation train = adam.minimize(reduce_sum(square(gather(table, ids))));
  Session session(graph);
  session.initialize_variables();
  Callable step = session.prepare({ids}, {}, {train});
  step(std::vector{1, 2});
  const std::vector<float> after_one = session.read(table).to_vector<float>();
  step(std::vector{4});
  const std::vector<float> after_two = session.read(table).to_vector<float>();

  session.reset_variables(adam.variables());
  CHECK(session.read(table).to_vector<float>() == after_two);
  CHECK(session.read(*adam.get_slot(table, "m")).to_vector<float>() == std::vector<float>(10, 0));
  session.reset_variables({table});
  step(std::vector{1, 2});
  CHECK(session.read(table).to_vector<float>() == after_one);

  const Variable foreign = Graph().variable<float>("foreign", {}, init::zeros());
  CHECK_ERROR(session.reset_variables({table, foreign}), InvalidArgument, "variables_test.cpp:");
  CHECK(session.read(table).to_vector<float>() == after_one);
}

}  // namespace
}  // namespace symgrad::test
