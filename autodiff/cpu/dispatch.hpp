// How ordinary code reaches the *.simd.cpp files, which are compiled once per instruction set.
#pragma once

namespace symgrad::detail {

enum class Isa { baseline, avx2, avx512 };

Isa active_isa();

/// Of the vectors of the active instruction set.
inline int vector_bytes() { return active_isa() == Isa::avx512 ? 64 : active_isa() == Isa::avx2 ? 32 : 16; }

/// A struct of function pointers. A *.simd.cpp file specialises this for its `Table` and `simd::isa`; the
/// specialisations are the only symbols that such files export.
template <class Table, Isa>
const Table& kernel_table();

/// The table for the active instruction set.
template <class Table>
const Table& kernels() {
  static const Table& table = []() -> const Table& {
#ifdef __x86_64__
    if (active_isa() == Isa::avx512) return kernel_table<Table, Isa::avx512>();
    if (active_isa() == Isa::avx2) return kernel_table<Table, Isa::avx2>();
#endif
    return kernel_table<Table, Isa::baseline>();
  }();
  return table;
}

}  // namespace symgrad::detail
