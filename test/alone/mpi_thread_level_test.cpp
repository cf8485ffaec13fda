// A process can start MPI only once.
#include <mpi.h>

#include <symgrad/mpi.hpp>

#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("an MPI that was started for one thread trains only Sessions of one thread") {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SINGLE, &provided);
  {
    const mpi::World world;
    Graph graph;
    const Variable w = graph.variable<float>("w", {}, init::constant(3));
    GradientDescent descent({.learning_rate = 1});
    const Operation step = mpi::DataParallel(world, descent).minimize(w * 2);
    const auto trained = [&](int threads) {
      Session session(graph, {.threads = threads});
      session.initialize_variables();
      session.run({}, {}, {step});
      return session.read(w).item<float>();
    };
    // An implementation may give more than it is asked for.
    if (provided == MPI_THREAD_SINGLE) CHECK_ERROR(trained(2), FailedPrecondition, "MPI_THREAD_FUNNELED");
    CHECK(trained(1) == 1);
  }
  CHECK(MPI_Finalize() == MPI_SUCCESS);
}

}  // namespace
}  // namespace symgrad::test
