// Makes an elementwise op from one struct, in a *.simd.cpp file:
//
//     struct Square : Unary<Numbers> {
//       static constexpr auto name = "Square";
//       static auto apply(auto x) { return x * x; }
//     };
#pragma once

#include "../../autodiff/loops/map_functions.hpp"
#include "map_structs.hpp"

namespace symgrad::detail::simd {

/// The rows of a table, one for each struct.
template <class... F>
inline constexpr auto map_ops = map_table<VectorFunctions, F...>;

}  // namespace symgrad::detail::simd
