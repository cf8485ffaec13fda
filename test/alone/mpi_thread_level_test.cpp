// A process can start MPI only once.
#include <mpi.h>

#include <symgrad/mpi.hpp>

#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("a World refuses an MPI that was started for one thread, and leaves it running") {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SINGLE, &provided);
  if (provided == MPI_THREAD_SINGLE) {
    CHECK_ERROR(mpi::World(), FailedPrecondition, this_line(), "MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED");
  } else {  // An implementation may give more than it is asked for.
    CHECK(mpi::World().size() > 0);
  }
  CHECK(MPI_Finalize() == MPI_SUCCESS);
}

}  // namespace
}  // namespace symgrad::test
