#include "init.hpp"

#include <cmath>

#include "../../autodiff/graph/node_data.hpp"
#include "../elementwise/elementwise.hpp"
#include "random.hpp"

namespace symgrad::init {
namespace {

// The standard deviation of a standard normal that is cut off at 2.
constexpr double truncated_stddev = 0.87962566103423978;

void check_stddev(double stddev) {
  if (!(stddev >= 0 && std::isfinite(stddev)))
    detail::fail("an initializer's stddev must be 0 or more, not {}", stddev);
}

// The value of `dtype` next to `high`, after rounding, in the direction of `low`.
double last_before(double high, double low, DType dtype) {
  return detail::with_element(dtype, [&]<class T>(T) -> double {
    if constexpr (std::floating_point<T>) {
      return std::nextafter(static_cast<T>(high), static_cast<T>(low));
    } else if constexpr (!Number<T>) {
      const T end(high);
      if (end == T(low)) return end;
      return T::from_bits(end > 0 ? end.bits - 1 : (end.bits | 0x8000) + 1);
    }
    detail::throw_unexpected_dtype();
  });
}

// Variance 2 / (inputs + output_weight * outputs).
Initializer scaled_to_fans(double output_weight, bool is_uniform) {
  return [=](Graph& graph, const Shape& shape, DType dtype) {
    const int rank = shape.rank();
    const auto window = static_cast<double>(detail::product(shape, 0, rank - 2));
    const auto outputs = static_cast<double>(rank == 0 ? 1 : shape[-1]);
    const double inputs = rank < 2 ? outputs : static_cast<double>(shape[-2]);
    const double stddev = std::sqrt(2 / std::max(1.0, window * (inputs + output_weight * outputs)));
    const double limit = std::sqrt(3.0) * stddev;
    return (is_uniform ? uniform(-limit, limit) : truncated_normal(stddev / truncated_stddev))(graph, shape, dtype);
  };
}

}  // namespace

Initializer zeros() { return constant(0); }

Initializer constant(double value) {
  return [value](Graph& graph, const Shape& shape, DType dtype) {
    const Input number = dtype == DType::boolean ? Input(value != 0) : Input(value);
    const Output scalar = number.output_in(graph, dtype);
    return shape.rank() == 0 ? scalar : broadcast_to(scalar, shape);
  };
}

Initializer uniform(double low, double high) {
  return [=](Graph& graph, const Shape& shape, DType dtype) {
    if (!(low <= high)) detail::fail("an initializer's range [{}, {}) is empty", low, high);
    if (!std::isfinite(high - low)) detail::fail("an initializer's range [{}, {}) must be finite", low, high);
    const Output values = random_uniform(graph, shape, detail::arithmetic_dtype(dtype)) * (high - low) + low;
    // The sum may round up to `high`.
    return cast(minimum(values, last_before(high, low, dtype)), dtype);
  };
}

Initializer normal(double stddev) {
  return [stddev](Graph& graph, const Shape& shape, DType dtype) {
    check_stddev(stddev);
    return cast(random_normal(graph, shape, detail::arithmetic_dtype(dtype)) * stddev, dtype);
  };
}

Initializer truncated_normal(double stddev) {
  return [stddev](Graph& graph, const Shape& shape, DType dtype) {
    check_stddev(stddev);
    return cast(symgrad::truncated_normal(graph, shape, detail::arithmetic_dtype(dtype)) * stddev, dtype);
  };
}

Initializer glorot_uniform() { return scaled_to_fans(1, true); }
Initializer glorot_normal() { return scaled_to_fans(1, false); }
Initializer he_uniform() { return scaled_to_fans(0, true); }
Initializer he_normal() { return scaled_to_fans(0, false); }

}  // namespace symgrad::init
