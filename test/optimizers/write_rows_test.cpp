#include <symgrad/autodiff/runtime/session_state.hpp>
#include <thread>

#include "all_optimizers.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("write_rows sets rows of any dtype, and leaves a tensor that was read as it is") {
  for (const DType dtype : detail::all_dtypes) {
    for (const bool is_packed : {false, true}) {
      Graph graph;
      const Variable table = graph.variable("table", dtype, {3, 2}, init::zeros());
      Session session = started(graph);
      if (!is_packed) session.write(table, tensor_of(dtype, Doubles(6, 0), {3, 2}));
      const Tensor before = session.read(table);
      session.write_rows(table, {2, 0, 2}, tensor_of(dtype, {1, 1, 1, 0, 0, 1}, {3, 2}));
      session.write_rows(table, {}, tensor_of(dtype, {}, {0, 2}));
      CHECK(doubles(session.read(table)) == Doubles{1, 0, 0, 0, 0, 1});
      CHECK(doubles(before) == Doubles(6, 0));
    }
  }
}

TEST_CASE("write_rows leaves a slot packed, and the next step uses its rows") {
  Graph graph;
  const Variable table = graph.variable<float>("table", {1'000'000, 2}, init::zeros());
  Momentum momentum({.learning_rate = 1, .momentum = 0.5});
  const Operation step = momentum.minimize(reduce_sum(gather(table, {5})));
  const Variable slot = *momentum.get_slot(table, "momentum");
  Session session = started(graph);
  session.run({}, {}, {step});
  session.write_rows(slot, {5, 900}, {0, 0, 4, 8});
  session.run({}, {}, {step});
  CHECK(doubles(session.read_rows(table, {5, 900})) == Doubles{-2, -2, -2, -4});
  CHECK(detail::SessionAccess::state(session).storage_of(detail::Handles::node(slot)).stored_rows() == 2);
}

TEST_CASE("a write_rows that throws changes nothing") {
  Graph graph;
  const Variable table = graph.variable<float>("table", {3, 2}, init::constant(7));
  const Variable scalar = graph.variable<float>("scalar", {}, init::zeros());
  Session session(graph);
  CHECK_ERROR(session.write_rows(table, {0}, {1, 2}), FailedPrecondition, "uninitialized");
  session.initialize_variables();
  CHECK_ERROR(session.write_rows(table, {0, 3}, {1, 2, 3, 4}), InvalidArgument, this_line(), "row 3", "[0, 3)");
  CHECK_ERROR(session.write_rows(table, {-1}, {1, 2}), InvalidArgument, "row -1");
  CHECK_ERROR(session.write_rows(table, {0}, {1, 2, 3}), InvalidArgument, "\"table\"", "float32[1, 2]", "3 values");
  CHECK_ERROR(session.write_rows(table, {0}, Doubles{1, 2}), InvalidArgument, "nothing converts silently");
  CHECK_ERROR(session.write_rows(scalar, {0}, 1), InvalidArgument, "has no rows");
  CHECK(doubles(session.read(table)) == Doubles(6, 7));
}

TEST_CASE("a run sees all rows of a write_rows or none") {
  Graph graph;
  const Variable table = graph.variable<int>("table", {1000}, init::zeros());
  const Output difference = table[0] - table[999];
  Session session = started(graph);
  const std::jthread writer([&] {
    for (int i = 0; i < 2000; ++i) session.write_rows(table, {0, 999}, {i, i});
  });
  int torn = 0;
  for (int i = 0; i < 2000; ++i) torn += std::abs(session.run({}, {difference})[0].item<int>());
  CHECK(torn == 0);
}

}  // namespace
}  // namespace symgrad::test
