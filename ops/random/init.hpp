// Initializers for variables. A weight's last two axes are its inputs and outputs; any before them are its window.
#pragma once

#include "../../autodiff/graph/graph.hpp"

namespace symgrad::init {

/// Initializes with zeros. A table of them takes no memory until its pages are written.
Initializer zeros();
/// Initializes every element with `value`.
Initializer constant(double value);
/// Draws uniformly from [low, high).
Initializer uniform(double low, double high);
/// Draws from a normal distribution with mean 0.
Initializer normal(double stddev);
/// Draws from a normal distribution with mean 0, cut off at two standard deviations.
Initializer truncated_normal(double stddev);

///@{
/// Glorot's initializers draw with the variance 2 / (inputs + outputs), for tanh and linear layers.
Initializer glorot_uniform();
Initializer glorot_normal();
///@}
///@{
/// He's initializers draw with the variance 2 / inputs, for ReLU layers.
Initializer he_uniform();
Initializer he_normal();
///@}

}  // namespace symgrad::init
