// Data-parallel training over MPI. A program that includes this links symgrad::mpi.
#pragma once

#include "optimizers/mpi/data_parallel.hpp"
#include "optimizers/mpi/world.hpp"
