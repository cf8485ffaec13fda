// Initializers for variables. A weight's last two axes are its inputs and outputs; any before them are its window.
#pragma once

#include "../../autodiff/graph/graph.hpp"

namespace symgrad::init {

/// A table of zeros takes no memory until its pages are written.
Initializer zeros();
/// That number in every element.
Initializer constant(double value);
/// In [low, high).
Initializer uniform(double low, double high);
/// With mean 0.
Initializer normal(double stddev);
/// As `normal`, but within two standard deviations.
Initializer truncated_normal(double stddev);

///@{
/// With variance 2 / (inputs + outputs), for tanh and linear layers.
Initializer glorot_uniform();
Initializer glorot_normal();
///@}
///@{
/// With variance 2 / inputs, for ReLU layers.
Initializer he_uniform();
Initializer he_normal();
///@}

}  // namespace symgrad::init
