#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("the child of a fork can use a Session that has threads, and destroy it") {
  const bool runs_again = GENERATE(false, true);
  Graph graph;
  const Variable x = graph.variable<float>("x", {256, 256}, init::normal(1));
  const Output y = reduce_sum(tanh(matmul(x, x)));
  std::optional<Session> session(std::in_place, graph, SessionOptions{.threads = 2});
  session->initialize_variables();
  const float expected = session->run({}, {y})[0].item<float>();
  // The worker may be spinning or asleep.
  std::this_thread::sleep_for(std::chrono::milliseconds(GENERATE(0, 20)));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool agrees = !runs_again || session->run({}, {y})[0].item<float>() == expected;
    session.reset();
    _exit(agrees ? 0 : 1);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  CHECK(session->run({}, {y})[0].item<float>() == expected);
}

}  // namespace
}  // namespace symgrad::test
