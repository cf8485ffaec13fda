// Runs the formula of an update on a variable piece by piece, to measure the step without taking it.
#pragma once

#include <list>

#include "../../autodiff/compiler/kernels/formula.hpp"
#include "../../autodiff/io/state_value.hpp"

namespace symgrad::detail {

/// The operands of an update.
struct StepInputs {
  std::vector<const StateValue*> variables = {};  // The variable, and then its slots.
  std::span<const Tensor> scalars = {};
  const Tensor* direction = nullptr;  // The formula's gradient. Null for zeros.
  const Tensor* rows = nullptr;       // If that is sparse, its indices: distinct and ascending.
  bool is_lazy = false;
  bool has_batch = false;  // The gradient is a real one.
};

/// Compiles each distinct formula once, since the variables of an optimizer nearly all have the same.
class FormulaProbes {
 public:
  NextStep measure(const Body& formula, const StepInputs& inputs);

 private:
  struct Probe {
    Formula formula;
    Callable run;
  };

  std::list<Probe> probes_;
};

}  // namespace symgrad::detail
