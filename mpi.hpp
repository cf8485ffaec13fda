// Data-parallel training over MPI. A program that includes this links symgrad::mpi.
#pragma once

#include "optimizers/data_parallel/data_parallel.hpp"
#include "optimizers/data_parallel/world.hpp"
