// Lets Eigen's matrices, arrays and rotations hold Reals. Include it before any of them is used with that type.
#pragma once

#include <Eigen/Dense>

#include "gradients/sparse/eigen_sparse.hpp"
#include "ops/scalar/eigen_routines.hpp"
#include "ops/scalar/eigen_scalar.hpp"
