#include "hyperparameter.hpp"

#include "../autodiff/graph/node_data.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "../ops/elementwise/short_floats.hpp"

namespace symgrad {

Output Hyperparameter::like(const Output& other) const {
  if (const std::optional<double> plain = number()) return detail::widened_like(*plain, other);
  const Output value = Input(std::get<Output>(value_)).output_like(other);
  if (value.shape().rank() != 0) detail::fail("a hyperparameter must be a scalar, not {}", to_string(value));
  return cast(value, detail::arithmetic_dtype(other.dtype()));
}

}  // namespace symgrad
