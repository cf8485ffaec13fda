// Random values. Each op gives new ones in every run and every step of a loop. They follow from the graph's seed, the
// order in which random ops were built, and how many runs have drawn random values; never from the threads.
#pragma once

#include "../../autodiff/graph/graph.hpp"
#include "../array/shape.hpp"

namespace symgrad {

/// In [0, 1).
Output random_uniform(const Graph& graph, const ShapeInput& shape, DType dtype = DType::float32,
                      Location = Location::here());
/// With mean 0 and standard deviation 1.
Output random_normal(const Graph& graph, const ShapeInput& shape, DType dtype = DType::float32,
                     Location = Location::here());
/// As `random_normal`, but values outside (-2, 2) are drawn again.
Output truncated_normal(const Graph& graph, const ShapeInput& shape, DType dtype = DType::float32,
                        Location = Location::here());

/// Zeroes each element with probability `rate`, a scalar in [0, 1), and scales the others to keep the expected value.
/// Feed a rate of 0 to evaluate a model.
Output dropout(Input x, Input rate);

}  // namespace symgrad
