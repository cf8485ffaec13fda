// NOLINTBEGIN(bugprone-use-after-move): that is what is tested.
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

/// What is left of `object` when it has been moved to another, and that one is gone.
template <class T>
T& emptied(T&& object) {
  const T taken = std::forward<T>(object);
  return object;
}

TEST_CASE("a tensor that was moved from is empty") {
  Tensor a = Tensor::from<int>({1, 2, 3});
  Tensor b = std::move(a);
  CHECK(a.size() == 0);
  CHECK(a.shape() == Shape{0});
  CHECK(to_string(a) == "[]");
  CHECK(a.to_vector<int>().empty());
  CHECK_THROWS_AS(a.item<int>(), InvalidArgument);
  a = std::move(b);
  CHECK(to_string(a) == "[1, 2, 3]");
  CHECK(to_string(b) == "[]");
  Values<int> values = a.values<int>();
  const Values<int> taken = std::move(values);
  CHECK(values.begin() == values.end());
  CHECK(taken.size() == 3);
}

TEST_CASE("using a handle that was moved from is an error") {
  const auto lone = [] { return Graph().placeholder<float>("x", {2}); };
  CHECK(to_string(emptied(lone())) == "(empty)");
  CHECK_THROWS_AS(emptied(lone()).shape(), Error);
  CHECK_THROWS_AS(emptied(lone()).node(), Error);
  CHECK_THROWS_AS(emptied(lone()) + 1, Error);
  CHECK_ERROR(emptied(lone().node()).op_type(), Error, "moved from");
  CHECK_THROWS_AS(to_string(emptied(lone().node())), Error);
  CHECK_THROWS_AS(emptied(lone().node()).attr<DType>("dtype"), Error);
  CHECK_THROWS_AS(group({emptied(lone().node())}), Error);
  CHECK_THROWS_AS(to_string(emptied(Graph())), Error);
  CHECK_THROWS_AS(emptied(Graph()).constant(1), Error);
  CHECK_THROWS_AS(Session(emptied(Graph())), Error);
  CHECK_THROWS_AS(emptied(Gradient(lone())).dense(), Error);
  CHECK_THROWS_AS(lone() + emptied(Input(1)), Error);
  CHECK_THROWS_AS(emptied(layers::Dense("dense", 2))(lone()), Error);
  CHECK_THROWS_AS(emptied(Batches({Tensor::from<int>({1, 2})}, {.size = 1})).at(0), Error);

  Graph graph;
  const Variable v = graph.variable<float>("v", {}, init::zeros());
  const TemporaryFolder folder;
  CHECK_THROWS_AS(emptied(Variable(v)).name(), Error);
  CHECK_THROWS_AS(emptied(Session(graph)).run({}, {v}), Error);
  CHECK_THROWS_AS(emptied(Session(graph)).initialize_variables(), Error);
  CHECK_THROWS_AS(emptied(Session(graph)).threads(), Error);
  CHECK_THROWS_AS(save_checkpoint(emptied(Session(graph)), folder / "saved"), Error);
  CHECK_THROWS_AS(emptied(Session(graph).prepare({}, {v}))(), Error);
  CHECK_THROWS_AS(emptied(TensorBoardWriter(folder / "log")).path(), Error);
  Session session(graph);
  CHECK_THROWS_AS(emptied(LBFGS(square(v))).minimize(session), Error);
  CHECK_THROWS_AS(emptied(MovingAverage({v})).update(), Error);
}

}  // namespace
}  // namespace symgrad::test
// NOLINTEND(bugprone-use-after-move)
