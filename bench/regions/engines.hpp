// The two ways to compute a case.
#pragma once

#include <memory>
#include <vector>

#include "cases.hpp"

namespace regions {

class Engine {
 public:
  virtual ~Engine() = default;
  /// Calls the function again and again for about that long, and gives the mean seconds of a call.
  virtual double time_round(double seconds) = 0;
  /// The function's result, and then the gradient of each argument.
  virtual std::vector<std::vector<float>> results() = 0;
};

///@{
/// `inputs` holds the function's arguments and then the upstream gradient.
std::unique_ptr<Engine> make_engine(const Function& function, const std::vector<sg::Tensor>& inputs, int threads);
std::unique_ptr<Engine> make_engine(const HandWritten& kernel, const std::vector<sg::Tensor>& inputs, int threads);
///@}

}  // namespace regions
