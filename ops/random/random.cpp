#include "random.hpp"

#include <array>

#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/reliance.hpp"
#include "../../autodiff/tensor/hash.hpp"
#include "../elementwise/check.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "random_fill.hpp"

namespace symgrad {
namespace detail {
namespace {

void prepare_random(PrepareContext& c, Distribution distribution) {
  const RandomLoop loop = kernels<RandomKernels>().loop(distribution, c.output_dtype(0));
  const std::uint64_t stream = mix(mix(c.attr<std::uint64_t>("seed")) + c.attr<std::uint64_t>("seed2"));
  const std::span<std::int64_t> key_strides = c.array<std::int64_t>(c.inputs());
  int key_rank = 0;
  for (int i = 1; i < c.inputs(); ++i) {
    key_strides[i] = c.shape(i).rank() > 0 ? 1 : 0;
    key_rank = std::max(key_rank, c.shape(i).rank());
  }
  const Shape& shape = c.output_shape(0);
  const std::int64_t length = product(shape, key_rank, shape.rank());
  const std::int64_t row_bytes = length * size_of(c.output_dtype(0));
  const double cost = (distribution == Distribution::uniform ? 0.5 : 1.5) + 20.0 / static_cast<double>(length + 1);
  c.for_ranges(shape.elements(), cost, [=](const Task& task, std::int64_t first, std::int64_t last) {
    for (std::int64_t row = first / length; row * length < last; ++row) {
      std::uint64_t key = stream;
      for (int i = 1; i < std::ssize(key_strides); ++i)
        key = mix(key + task.input<std::uint64_t>(i)[row * key_strides[i]]);
      loop(task.output(0) + row * row_bytes, key, std::max<std::int64_t>(first - row * length, 0),
           std::min(last - row * length, length));
    }
  });
}

// Under `vmap`, a part of the key may have the first axes of the result. Each row then draws with its own.
void infer_random(InferContext& c) {
  const Extents shape = c.extents(0);
  std::optional<Extents> rows;
  for (int i = 1; i < c.inputs(); ++i) {
    if (c.rank(i) == 0) continue;
    if (!rows) rows.emplace(shape.begin(), shape.begin() + std::min(c.rank(i), shape.size()));
    c.same(*rows, c.shape(i), "the rows of the result and of the key");
  }
  c.set(0, shape);
}

// These ops are pure: `key` is the run counter and the loop indices, and `seed2` numbers the stream.
const OpDef& random_op(Distribution distribution) {
  const auto make = [](const char* name, Distribution each) {
    return OpDef{.name = name,
                 .signature = "shape: T, key: keys*int64 -> output: dtype; T: index, dtype: float",
                 .attrs = {required_attr<DType>("dtype"), {"seed", std::int64_t{0}}, {"seed2", std::int64_t{0}}},
                 .infer = infer_random,
                 .prepare = [each](PrepareContext& c) { prepare_random(c, each); },
                 .engine = Engine{.never_fails = true}};
  };
  static const std::array ops = {make("RandomUniform", Distribution::uniform),
                                 make("RandomStandardNormal", Distribution::normal),
                                 make("TruncatedNormal", Distribution::truncated_normal)};
  return ops[static_cast<int>(distribution)];
}

Output draw(Distribution distribution, const Graph& graph, const ShapeInput& shape, DType dtype, Location location) {
  set_current_location(location);
  GraphData& data = Handles::graph(graph);
  Inputs inputs = {shape.output_in(graph)};
  for (const Output& part : random_key(graph)) inputs.push_back(part);
  const Attrs attrs = {
      {"dtype", dtype}, {"seed", static_cast<std::int64_t>(data.seed)}, {"seed2", ++data.random_streams}};
  return apply_op(graph, random_op(distribution), inputs, attrs)[0];
}

}  // namespace

void add_random_ops(OpTable& ops) {
  for (const auto each : {Distribution::uniform, Distribution::normal, Distribution::truncated_normal})
    ops.add(random_op(each));
}

}  // namespace detail

Output random_uniform(const Graph& graph, const ShapeInput& shape, DType dtype, Location location) {
  return detail::draw(detail::Distribution::uniform, graph, shape, dtype, location);
}

Output random_normal(const Graph& graph, const ShapeInput& shape, DType dtype, Location location) {
  return detail::draw(detail::Distribution::normal, graph, shape, dtype, location);
}

Output truncated_normal(const Graph& graph, const ShapeInput& shape, DType dtype, Location location) {
  return detail::draw(detail::Distribution::truncated_normal, graph, shape, dtype, location);
}

Output dropout(Input x, Input rate) {
  const Output value = x.output();
  if (!is_float(value.dtype())) detail::fail("dropout needs floats, not {}", to_string(value));
  Output chance = rate.output_like(value);
  if (chance.shape().rank() != 0) detail::fail("dropout: the rate must be a scalar, not {}", to_string(chance));
  if (const Tensor* constant = detail::constant_of(chance)) {
    const double number = detail::element_as_double(*constant, 0);
    if (!(number >= 0 && number < 1)) detail::fail("dropout: the rate must be in [0, 1), not {}", number);
    if (number == 0) {
      detail::rely_on_elements(detail::Handles::value(chance));
      return value;
    }
  }
  // Even a constant of the graph may be fed.
  if (rate.value() != nullptr) {
    chance = detail::checked(chance, logical_and(chance >= 0, chance < 1), "the rate of dropout must be in [0, 1)");
  }
  const Output is_kept = random_uniform(value.graph(), shape_of(value), value.dtype()) >= chance;
  return where(is_kept, value * (1 / (1 - chance)), 0);
}

}  // namespace symgrad
