// Losses that compare element with element. The targets have the shape of the predictions or are a scalar: they do not
// broadcast, since [n, 1] against [n] would silently compare every pair.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// `square(predictions - targets)`: one loss for each element.
Output squared_error(Input predictions, Input targets);
/// `abs(predictions - targets)`: one loss for each element.
Output absolute_error(Input predictions, Input targets);
/// Half the squared error up to an error of `delta`, which must be positive, and linear beyond. One for each element.
Output huber_loss(Input predictions, Input targets, double delta = 1);
/// The cross-entropy between `labels`, which are probabilities, and `sigmoid(logits)`. One for each element.
/// It is accurate for logits of any size, and its derivatives are right at 0.
Output sigmoid_cross_entropy(Input logits, Input labels);

///@{
/// The mean of the squared or absolute errors over all elements, as a scalar.
Output mean_squared_error(Input predictions, Input targets);
Output mean_absolute_error(Input predictions, Input targets);
///@}

}  // namespace symgrad
