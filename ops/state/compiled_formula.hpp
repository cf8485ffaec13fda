#pragma once

#include "../../autodiff/cpu/map_machine.hpp"
#include "../../autodiff/graph/task.hpp"
#include "../../autodiff/tensor/tensor.hpp"

namespace symgrad::detail {

/// A variable and its slots.
inline constexpr int most_updated_variables = 8;

/// The formula of an update, as all its kernels run it.
///
/// The program's first inputs are the node's: the variables, the gradient and some scalars. Its last are `constants`.
struct CompiledFormula {
  std::vector<Tensor> constants;
  MapProgram program;

  int variables() const { return static_cast<int>(program.outputs.size()); }
  /// How many of the node's inputs the program reads. Any others tell a kernel how to find or make the gradient.
  int node_inputs() const { return static_cast<int>(program.inputs.size() - constants.size()); }

  /// A machine in `scratch` that lacks only the variables and the gradient.
  MapMachine machine(const Task& task, std::byte* scratch) const {
    MapMachine made(program, scratch);
    for (int i = variables() + 1, given = node_inputs(); i < std::ssize(program.inputs); ++i) {
      made.repeat(i, i < given ? task.input(i) : bytes_of(constants[i - given]), size_of(program.inputs[i]));
    }
    return made;
  }
};

}  // namespace symgrad::detail
