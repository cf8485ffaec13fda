#pragma once

#include "../../autodiff/compiler/kernels/sweep.hpp"
#include "../../autodiff/loops/compiled_kernel.hpp"

namespace symgrad::detail {

inline constexpr int most_slots = 7;
/// The most arrays that an update writes: a variable, its master copy and its slots.
inline constexpr int most_updated_variables = 2 + most_slots;

/// The formula of an update. It reads the node's first inputs: the variables, the gradient and some scalars.
struct CompiledFormula {
  /// If `has_runs`, it gets a kernel for a `FormulaRunner`.
  CompiledFormula(const Body& body, bool has_runs, bool may_emit);

  int variables() const { return static_cast<int>(formula.results.size()); }
  /// Any later inputs of the node tell a kernel how to find or make the gradient.
  int node_inputs() const { return formula.reads; }
  /// The dtype of a variable or, for `input == variables()`, of the gradient.
  DType dtype(int input) const { return formula.terms[input].dtype; }
  std::int64_t element_size(int input) const { return size_of(dtype(input)); }
  /// The dtype of the gradient and the slots.
  DType working_dtype() const { return dtype(variables()); }
  /// Which variable the step is computed on: 0, or 1 for the master copy of a 16-bit variable. The slots follow it.
  int working_variable() const { return dtype(0) == working_dtype() ? 0 : 1; }

  Formula formula;
  KeptKernels kept;
  const loops::CompiledKernel* kernel = nullptr;
};

/// Applies a formula to one contiguous run of elements after another, on one thread.
class FormulaRunner {
 public:
  /// Elements. Buffers of this length stay in the L1 cache.
  static constexpr std::int64_t buffer_length = 512;

  static std::int64_t scratch_bytes(const CompiledFormula& f) { return argument_bytes(f) + f.kernel->frame_bytes(); }

  FormulaRunner(const CompiledFormula& f, const Task& task, std::byte* scratch)
      : kernel_(*f.kernel),
        reads_(f.node_inputs()),
        arguments_(reinterpret_cast<Word*>(scratch)),
        frame_(scratch + argument_bytes(f)) {
    for (int i = f.variables() + 1; i < reads_; ++i) read(i, task.input(i));
  }

  /// `read` sets the address of a variable or, after those, of the gradient. `write` sets where a variable's result
  /// goes.
  void read(int input, const std::byte* elements) { arguments_[1 + input] = reinterpret_cast<Word>(elements); }
  void write(int variable, std::byte* elements) { read(reads_ + variable, elements); }

  void run(std::int64_t count) {
    arguments_[0] = count;
    kernel_.run(arguments_, frame_);
  }

 private:
  static std::int64_t argument_bytes(const CompiledFormula& f) {
    return round_up(8 * (1 + f.node_inputs() + f.variables()), alignment);
  }

  const loops::CompiledKernel& kernel_;
  int reads_;
  Word* arguments_;
  std::byte* frame_;
};

}  // namespace symgrad::detail
