#include "evaluate.hpp"

#include "../cpu/float_mode.hpp"
#include "executable.hpp"

namespace symgrad::detail {

std::vector<Tensor> evaluate_program(Program program) {
  FreshResults results(static_cast<int>(program.results.size()));
  Executable executable(compile(std::move(program), {.optimize = false, .is_reported = false}));
  const FloatMode mode;
  executable.run(results, nullptr);
  return std::move(results.tensors);
}

}  // namespace symgrad::detail
