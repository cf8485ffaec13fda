#include "probe.hpp"

using namespace symgrad::detail;

template <Isa Set>
bool is_compiled_for(int vector_bits, bool has_fma) {
  const ProbeKernels& probe = kernel_table<ProbeKernels, Set>();
  return probe.vector_bits() == vector_bits && probe.has_fma == has_fma && !probe.assumes_finite;
}

int main() {
#ifdef __x86_64__
  if (!is_compiled_for<Isa::avx2>(256, true) || !is_compiled_for<Isa::avx512>(512, true)) return 1;
#endif
  return is_compiled_for<Isa::baseline>(128, false) ? 0 : 1;
}
