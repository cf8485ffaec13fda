// The rows on which registry_test.cpp checks each gradient rule. A file adds rows with a `const AddSamples` object.
#pragma once

#include <functional>
#include <string>
#include <symgrad/symgrad.hpp>
#include <vector>

namespace symgrad::test {

struct GradientSample {
  /// The rule under test. The function must use this op.
  std::string op;
  /// One float64 input for each.
  std::vector<Shape> shapes;
  std::function<Output(const Outputs& x)> function;
  /// Inputs are spread evenly over this range and then shuffled, so no two are close and there are no ties.
  std::pair<double, double> domain = {-2, 2};
  /// False if the function can be built only on known extents.
  bool takes_unknown_extents = true;
};

std::vector<GradientSample>& gradient_samples();

/// The inputs of a sample.
std::vector<Tensor> point_for(const GradientSample& sample);

struct AddSamples {
  AddSamples(std::initializer_list<GradientSample> rows) { gradient_samples().insert(gradient_samples().end(), rows); }
};

/// Output 0 of the op of that name, for ops that have no public function.
Output op_named(std::string_view name, const Inputs& inputs, Attrs attrs = {});

}  // namespace symgrad::test
