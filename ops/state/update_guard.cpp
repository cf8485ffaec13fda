#include "update_guard.hpp"

#include "../../autodiff/cpu/finite.hpp"
#include "../../autodiff/runtime/inspect/guards.hpp"

namespace symgrad::detail {

void prepare_update_guard(PrepareContext& c, const CompiledFormula& formula) {
  const int variables = formula.variables();
  const DType dtype = c.dtype(0);
  const std::int64_t size = size_of(dtype);
  const std::int64_t results = c.scratch(variables * FormulaRunner::buffer_length * size);
  const std::int64_t scratch = c.scratch(FormulaRunner::scratch_bytes(formula));
  const auto check = [=, &formula, node = &c.node_data()](const Task& task, std::int64_t first, std::int64_t last) {
    FormulaRunner runner(formula, task, task.scratch(scratch));
    for (; first < last; first += FormulaRunner::buffer_length) {
      const std::int64_t count = std::min(FormulaRunner::buffer_length, last - first);
      for (int i = 0; i <= variables; ++i) runner.read(i, task.input(i) + first * size);
      for (int i = 0; i < variables; ++i) runner.write(i, task.scratch(results) + i * count * size);
      runner.run(count);
      if (!are_finite(dtype, task.scratch(results), variables * count)) throw_non_finite(*node);
    }
  };
  c.for_ranges(c.shape(0).elements(), formula.formula.cost + 0.1 * variables, check);
}

}  // namespace symgrad::detail
