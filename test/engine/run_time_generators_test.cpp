// Values and extents that are known only at run time.
#include "random_graph.hpp"

namespace symgrad::test {
namespace {

Output ragged_features(RandomGraph& g, const Output& x) {
  const Variable weight = g.weight({x.shape()[1]});
  Output sum = x;
  for (int i = 0; i < 4; ++i) sum += reduce_mean(tanh(g.ragged(x.shape()[1]) * weight), {{0}}) * 0.5;
  return sum;
}

Output fed_offset(RandomGraph& g, const Output& x) {
  const Output offset = g.fed_constant(1, false);
  return block(concat({x, g.pick(8)}, 1), {0, offset}, {dim(x, 0), 3}) / cast(offset, g.dtype);
}

Output fed_extent(RandomGraph& g, const Output& x) {
  return x * tanh(reduce_sum(fill({g.fed_constant(2, true)}, Output(g.weight({})))));
}

Output fed_bound(RandomGraph& g, const Output& x) {
  const Output bound = g.fed_constant(1, true);
  const Variable shift = g.weight({x.shape()[1]});
  const auto step = [&](const Outputs& c) { return Outputs{c[0] + 1, tanh(c[1] + shift)}; };
  return while_loop([&](const Outputs& c) { return c[0] < bound; }, step, {0, x})[1];
}

// Each step takes a block of a captured value, whose place and perhaps whose size depend on the step.
Output blocks_in_a_scan(RandomGraph& g, const Output& x) {
  const Output source = g.pick(8);
  const Variable weight = g.weight({8});
  const bool grows = g.below(2) == 0;
  const auto step = [&](const Outputs& carry, const Outputs& i) {
    const Input size = grows ? Input(i[0] + 1) : Input(3);
    const Output part = block(source, {0, i[0]}, {dim(source, 0), size}) * block(weight, {i[0]}, {size});
    return ScanResult{{tanh(carry[0] + reduce_sum(part, {{1}, true}))}, {}};
  };
  return scan(step, {x}, {Tensor::from<int>({0, 1, 2})}).carry[0];
}

Output extents_in_a_branch(RandomGraph& g, const Output& x) {
  const Output count = reduce_max(g.indices(4)) + 1;
  const Variable weight = g.weight({8});
  const auto then = [&] { return Outputs{x * reduce_mean(block(weight, {0}, {count}))}; };
  return cond(reduce_sum(g.input(1)) > -0.3, then, [&] { return Outputs{tanh(x)}; })[0];
}

const AddGenerators run_time = {{"ragged features", ragged_features},
                                {"fed offset", fed_offset},
                                {"fed extent", fed_extent},
                                {"fed bound", fed_bound},
                                {"blocks in a scan", blocks_in_a_scan},
                                {"extents in a branch", extents_in_a_branch}};

}  // namespace
}  // namespace symgrad::test
