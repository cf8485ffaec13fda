#include "probe.hpp"

namespace symgrad::detail {

// As with the templates of the real kernels, each instruction set gives this one name another meaning.
inline int vector_bits() {
#if defined(__AVX512F__)
  return 512;
#elif defined(__AVX2__)
  return 256;
#elif defined(__SSE3__)
  return 0;
#else
  return 128;
#endif
}

#ifdef __FMA__
constexpr bool has_fma = true;
#else
constexpr bool has_fma = false;
#endif

template <>
const ProbeKernels& kernel_table<ProbeKernels, Isa::SYMGRAD_KERNEL_ISA>() {
  static constexpr ProbeKernels table = {vector_bits, has_fma, __FINITE_MATH_ONLY__ != 0};
  return table;
}

}  // namespace symgrad::detail
