#include "vmap.hpp"

#include "../../ops/array/fill.hpp"
#include "row_function.hpp"

namespace symgrad {

template <int>
Outputs vmap(const std::function<Outputs(const Outputs& row)>& function, const Inputs& xs, const VmapOptions& options) {
  const detail::RowList rows = detail::rows_of_inputs(xs, "vmap");
  const detail::RowFunction traced(function, rows, true);
  const Output count = dim(rows[0].value, 0);
  return traced.on_rows(rows, range(0, count), options.batching);
}
template Outputs vmap<>(const std::function<Outputs(const Outputs&)>&, const Inputs&, const VmapOptions&);

}  // namespace symgrad
