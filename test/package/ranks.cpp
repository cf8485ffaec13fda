// Shows that the package brings MPI to the linker.
#include <symgrad/mpi.hpp>

int main() {
  const symgrad::mpi::World world;
  return world.sum(1) == 2 ? 0 : 1;
}
