#include "random.hpp"

#include <array>

#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/reliance.hpp"
#include "../elementwise/check.hpp"
#include "../elementwise/elementwise.hpp"
#include "../elementwise/short_floats.hpp"
#include "../op_table.hpp"
#include "dropout_rate.hpp"
#include "random_fill.hpp"
#include "streams.hpp"

namespace symgrad {
namespace detail {
namespace {

void prepare_random(PrepareContext& c, Distribution distribution) {
  const RandomLoop loop = kernels<RandomKernels>().loop(distribution, c.output_dtype(0));
  const std::int64_t size = size_of(c.output_dtype(0));
  const double cost = distribution == Distribution::uniform ? 0.5 : 1.5;
  for_draws(c, RowKeys(c, 1), cost, [=](const Task& task, const Draws draws) {
    loop(task.output(0) + draws.row * draws.length * size, draws.key, draws.first, draws.last);
  });
}

void infer_random(InferContext& c) {
  const Extents shape = c.extents(0);
  require_key_rows(c, 1, shape);
  c.set(0, shape);
}

const OpDef& random_op(Distribution distribution) {
  const auto make = [](const char* name, Distribution each) {
    // Rounded to 16 bits, a uniform number could be 1.
    const std::string dtypes = each == Distribution::uniform ? "float32|float64" : "float";
    return OpDef{.name = name,
                 .signature = ("shape: T, key: keys*int64 -> output: dtype; T: index, dtype: " + dtypes).c_str(),
                 .attrs = with_seeds({required_attr<DType>("dtype")}),
                 .infer = infer_random,
                 .prepare = [each](PrepareContext& c) { prepare_random(c, each); },
                 .engine = Engine{.never_fails = true}};
  };
  static const std::array ops = {make("RandomUniform", Distribution::uniform),
                                 make("RandomStandardNormal", Distribution::normal),
                                 make("TruncatedNormal", Distribution::truncated_normal)};
  return ops[static_cast<int>(distribution)];
}

Output draw_floats(Distribution distribution, const Graph& graph, const ShapeInput& shape, DType dtype,
                   Location location) {
  set_current_location(location);
  return draw(graph, random_op(distribution), {shape.output_in(graph)}, {{"dtype", dtype}});
}

}  // namespace

Output drawn_exponentials(const Graph& graph, const ShapeInput& shape, DType dtype, Location location) {
  return cast(-log1p(-random_uniform(graph, shape, arithmetic_dtype(dtype), location)), dtype);
}

void add_random_ops(OpTable& ops) {
  for (const auto each : {Distribution::uniform, Distribution::normal, Distribution::truncated_normal})
    ops.add(random_op(each));
}

}  // namespace detail

Output random_uniform(const Graph& graph, const ShapeInput& shape, DType dtype, Location location) {
  const DType drawn = detail::arithmetic_dtype(dtype);
  const Output values = detail::draw_floats(detail::Distribution::uniform, graph, shape, drawn, location);
  if (drawn == dtype) return values;
  // Rounds down to a multiple of the 16-bit spacing just below 1, so that the result is uniform and never 1.
  const double step = detail::limits_of(dtype).epsilon / 2;
  return cast(floor(values * (1 / step)) * step, dtype);
}

Output random_normal(const Graph& graph, const ShapeInput& shape, DType dtype, Location location) {
  return detail::draw_floats(detail::Distribution::normal, graph, shape, dtype, location);
}

Output truncated_normal(const Graph& graph, const ShapeInput& shape, DType dtype, Location location) {
  return detail::draw_floats(detail::Distribution::truncated_normal, graph, shape, dtype, location);
}

std::optional<Output> detail::dropout_rate(const Input& rate, const Output& value) {
  if (!is_float(value.dtype())) fail("dropout needs floats, not {}", to_string(value));
  const Output chance = widened_like(rate, value);
  if (chance.shape().rank() != 0) fail("dropout: the rate must be a scalar, not {}", to_string(chance));
  if (const Tensor* constant = constant_of(chance)) {
    const double number = element_as_double(*constant, 0);
    if (!(number >= 0 && number < 1)) fail("dropout: the rate must be in [0, 1), not {}", number);
    if (number == 0) {
      rely_on_elements(Handles::value(chance));
      return {};
    }
  }
  // Even a constant of the graph may be fed.
  if (rate.value() == nullptr) return chance;
  return checked(chance, logical_and(chance >= 0, chance < 1), "the rate of dropout must be in [0, 1)");
}

Output dropout(Input x, Input rate) {
  const Output value = x.output();
  const std::optional<Output> chance = detail::dropout_rate(rate, value);
  if (!chance) return value;
  const Output wide = detail::widened(value);
  const Output is_kept = random_uniform(value.graph(), shape_of(value), wide.dtype()) >= *chance;
  return cast(where(is_kept, wide * (1 / (1 - *chance)), 0), value.dtype());
}

}  // namespace symgrad
