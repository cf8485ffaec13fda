// Uniform integers, and the permutations that are made from them.
#include <limits>

#include "../array/fill.hpp"
#include "../array/gather.hpp"
#include "../array/indices.hpp"
#include "../array/operands.hpp"
#include "../op_table.hpp"
#include "../order/sort.hpp"
#include "random.hpp"
#include "streams.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;
using std::uint64_t;

// Lemire's method: the high word of bits × count. The few low words that would favour some results are drawn again.
uint64_t integer_below(uint64_t count, DrawBits bits) {
  for (;;) {
    const __uint128_t wide = static_cast<__uint128_t>(bits.next()) * count;
    const auto low = static_cast<uint64_t>(wide);
    if (low >= count || low >= (0 - count) % count) return static_cast<uint64_t>(wide >> 64);
  }
}

void infer_uniform_int(InferContext& c) {
  c.require_rank(1, 0);
  c.require_rank(2, 0);
  const Extents shape = c.extents(0);
  require_key_rows(c, 3, shape);
  c.set(0, shape);
}

void prepare_uniform_int(PrepareContext& c) {
  for_draws(c, RowKeys(c, 3), 3, [dtype = c.dtype(1)](const Task& task, const Draws draws) {
    const int64_t low = index_at(task.input(1), dtype, 0);
    const int64_t high = index_at(task.input(2), dtype, 0);
    if (low >= high) task.fail("there is no integer in [{}, {})", low, high);
    const auto least = static_cast<uint64_t>(low);
    for (int64_t i = draws.first; i < draws.last; ++i) {
      const uint64_t value = least + integer_below(static_cast<uint64_t>(high) - least, {draws.key, i});
      store_index(task.output(0), dtype, draws.row * draws.length + i, static_cast<int64_t>(value));
    }
  });
}

const OpDef& uniform_int_op() {
  static const OpDef op = {
      .name = "RandomUniformInt",
      .signature = "shape: T, minval: Tout, maxval: Tout, key: keys*int64 -> output: Tout; T: index, Tout: index",
      .attrs = with_seeds({}),
      .infer = infer_uniform_int,
      .prepare = prepare_uniform_int};
  return op;
}

// Sorts random 63-bit keys, among which ties are too rare to matter. The radix sort takes linear time.
Outputs expand_shuffle(const Node& node) {
  const Outputs in = node.inputs();
  if (in[0].shape().rank() == 0) return {in[0]};
  Inputs inputs = {expand_dims(dim(in[0], 0), 0), Tensor::scalar<int64_t>(0),
                   Tensor::scalar(std::numeric_limits<int64_t>::max())};
  for (const Output& part : std::span(in).subspan(1)) inputs.push_back(part);
  const Attrs seeds = {{"seed", node.attr<int64_t>("seed")}, {"seed2", node.attr<int64_t>("seed2")}};
  return {gather(in[0], argsort(apply_op(uniform_int_op(), inputs, seeds)[0]))};
}

const OpDef& shuffle_op() {
  static const OpDef op = {.name = "RandomShuffle",
                           .signature = "value: T, key: keys*int64 -> output: T",
                           .attrs = with_seeds({}),
                           .infer = same_as_input,
                           .expand = expand_shuffle};
  return op;
}

}  // namespace

Output drawn_integers(const Graph& graph, const ShapeInput& shape, const Input& low, const Input& high) {
  const Outputs bounds = operands_alike(graph, low, high, DType::int64);
  return draw(graph, uniform_int_op(), {shape.output_in(graph), bounds[0], bounds[1]});
}

Output drawn_permutation(const Graph& graph, const Input& count) {
  return draw(graph, shuffle_op(), {range(0, as_counts("the count of random_permutation", count, 0).output_in(graph))});
}

// Draws only the permutation, and gathers by it, so that the gradient can reuse it, in an exported graph too.
Output shuffled(const Input& x) {
  const Output value = x.output();
  return gather(value, drawn_permutation(value.graph(), dim(value, checked_axis("random_shuffle", value, 0))));
}

void add_random_integer_ops(OpTable& ops) {
  ops.add(uniform_int_op());
  ops.add(shuffle_op());
}

}  // namespace symgrad::detail
