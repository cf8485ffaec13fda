#include "compiled_formula.hpp"

namespace symgrad::detail {

CompiledFormula::CompiledFormula(const Body& body, bool has_runs, bool may_emit) : formula(body) {
  if (!has_runs) return;
  Nest nest = {{1}, {formula.terms.begin(), formula.terms.end()}};
  for (int i = 0; i < formula.reads; ++i)
    nest.accesses.push_back({i, formula.terms[i].dtype, 0, {i <= variables() ? 1 : 0}});
  for (int i = 0; i < variables(); ++i)
    nest.accesses.push_back({i, formula.terms[i].dtype, 0, {1}, formula.results[i]});
  loops::Builder code;
  List<Ref> addresses;
  for (int i = 0; i < std::ssize(nest.accesses); ++i) addresses.push_back(code.argument(1 + i));
  build_nest(code, nest, std::array{code.argument(0)}, addresses, {});
  kernel = kept.compile(code, may_emit);
}

}  // namespace symgrad::detail
