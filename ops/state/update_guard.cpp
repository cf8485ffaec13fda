#include "update_guard.hpp"

#include "../../autodiff/cpu/finite.hpp"
#include "../../autodiff/runtime/inspect/guards.hpp"

namespace symgrad::detail {

void prepare_update_guard(PrepareContext& c, const CompiledFormula& formula) {
  const int variables = formula.variables();
  const std::int64_t result_bytes = FormulaRunner::buffer_length * size_of(formula.working_dtype());
  const std::int64_t results = c.scratch(variables * result_bytes);
  const std::int64_t scratch = c.scratch(FormulaRunner::scratch_bytes(formula));
  const auto check = [=, &formula, node = &c.node_data()](const Task& task, std::int64_t first, std::int64_t last) {
    FormulaRunner runner(formula, task, task.scratch(scratch));
    for (; first < last; first += FormulaRunner::buffer_length) {
      const std::int64_t count = std::min(FormulaRunner::buffer_length, last - first);
      for (int i = 0; i <= variables; ++i) runner.read(i, task.input(i) + first * formula.element_size(i));
      for (int i = 0; i < variables; ++i) runner.write(i, task.scratch(results + i * result_bytes));
      runner.run(count);
      for (int i = 0; i < variables; ++i) {
        if (!are_finite(formula.dtype(i), task.scratch(results + i * result_bytes), count)) throw_non_finite(*node);
      }
    }
  };
  c.for_ranges(c.shape(0).elements(), formula.formula.cost + 0.1 * variables, check);
}

}  // namespace symgrad::detail
