#include "update_guard.hpp"

#include "../../autodiff/cpu/finite.hpp"
#include "../../autodiff/cpu/map_machine.hpp"
#include "../../autodiff/runtime/inspect/guards.hpp"

namespace symgrad::detail {

void prepare_update_guard(PrepareContext& c, const MapProgram& program, std::span<const Tensor> constants) {
  const auto variables = static_cast<int>(program.outputs.size());
  const int inputs = c.inputs();
  const DType dtype = c.dtype(0);
  const std::int64_t elements = c.shape(0).elements();
  const auto check = [=, &program, node = &c.node_data()](const Task& task, std::int64_t first, std::int64_t last) {
    MapMachine machine(program, task.scratch());
    for (int i = variables + 1; i < std::ssize(program.inputs); ++i) {
      machine.repeat(i, i < inputs ? task.input(i) : bytes_of(constants[i - inputs]), size_of(program.inputs[i]));
    }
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
