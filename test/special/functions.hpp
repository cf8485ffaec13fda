#pragma once

#include <symgrad/symgrad.hpp>

namespace symgrad::test {

struct SpecialFunction {
  const char* name;
  int operands;
  Output (*apply)(const Outputs& x);
  bool is_vectorised = true;
};

#define SYMGRAD_OF_ONE(name) {#name, 1, [](const Outputs& x) { return name(x[0]); }}

inline constexpr SpecialFunction special_functions[] = {
    SYMGRAD_OF_ONE(log2),
    SYMGRAD_OF_ONE(log10),
    SYMGRAD_OF_ONE(cbrt),
    SYMGRAD_OF_ONE(log_sigmoid),
    SYMGRAD_OF_ONE(erf),
    SYMGRAD_OF_ONE(erfc),
    SYMGRAD_OF_ONE(erfinv),
    SYMGRAD_OF_ONE(ndtr),
    SYMGRAD_OF_ONE(log_ndtr),
    SYMGRAD_OF_ONE(ndtri),
    SYMGRAD_OF_ONE(lgamma),
    SYMGRAD_OF_ONE(digamma),
    SYMGRAD_OF_ONE(bessel_i0e),
    SYMGRAD_OF_ONE(bessel_i1e),
    {"hypot", 2, [](const Outputs& x) { return hypot(x[0], x[1]); }},
    {"logaddexp", 2, [](const Outputs& x) { return logaddexp(x[0], x[1]); }},
    {"lbeta", 2, [](const Outputs& x) { return lbeta(x[0], x[1]); }, false},
    {"igamma", 2, [](const Outputs& x) { return igamma(x[0], x[1]); }, false},
    {"igammac", 2, [](const Outputs& x) { return igammac(x[0], x[1]); }, false},
    {"betainc", 3, [](const Outputs& x) { return betainc(x[0], x[1], x[2]); }, false}};

#undef SYMGRAD_OF_ONE

/// Placeholders for a function's operands, and its value, its derivatives, and its second derivatives, as in a table.
struct Derivatives {
  Graph graph;
  Outputs xs;
  Outputs results;

  Derivatives(const SpecialFunction& function, DType dtype, int order = 2) {
    for (int i = 0; i < function.operands; ++i) xs.push_back(graph.placeholder(fmt::format("x{}", i), dtype, {any}));
    results = {function.apply(xs)};
    for (const Gradient& slope : gradients(results[0], xs)) results.push_back(slope);
    for (int i = 0; order > 1 && i < function.operands; ++i) results.push_back(gradients(results[1 + i], {xs[i]})[0]);
  }
};

}  // namespace symgrad::test
