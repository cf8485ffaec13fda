#include "update_guard.hpp"

#include "../../autodiff/cpu/finite.hpp"
#include "../../autodiff/runtime/inspect/guards.hpp"

namespace symgrad::detail {

void prepare_update_guard(PrepareContext& c, const CompiledFormula& formula) {
  const MapProgram& program = formula.program;
  const int variables = formula.variables();
  const DType dtype = c.dtype(0);
  const std::int64_t elements = c.shape(0).elements();
  const auto check = [=, &formula, &program, node = &c.node_data()](const Task& task, std::int64_t first,
                                                                    std::int64_t last) {
    MapMachine machine = formula.machine(task, task.scratch());
    for (std::int64_t start = first * program.tile; start < std::min(elements, last * program.tile);
         start += program.tile) {
      const std::int64_t count = std::min(program.tile, elements - start);
      for (int i = 0; i <= variables; ++i)
        machine.load(i, task.input(i) + start * size_of(dtype), count, size_of(dtype));
      machine.run(count);
      for (int i = 0; i < variables; ++i) {
        if (!are_finite(dtype, machine.register_of(program.output_slot(i)), count)) throw_non_finite(*node);
      }
    }
  };
  c.scratch(MapMachine::scratch_bytes(program));
  c.for_ranges(ceil_div(elements, program.tile), (program.cost + 0.1 * variables) * static_cast<double>(program.tile),
               check);
}

}  // namespace symgrad::detail
