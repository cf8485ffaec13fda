// Draws classes by a binary search in the cumulative sums of their weights.
#include <cmath>
#include <limits>

#include "../array/dims.hpp"
#include "../array/indices.hpp"
#include "../array/operands.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "random.hpp"
#include "streams.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

void infer_multinomial(InferContext& c) {
  c.require_rank(0, 2);
  const Extent lines = c.shape(0)[0];
  const Extent count = c.scalar(1);
  if (c.shape(0)[1] == 0) c.fail("the logits have no class");
  if (known_less(count, 0)) c.fail("the number of draws must not be negative, but is {}", count.value());
  if (c.attr<DType>("output_dtype") == DType::int32 && known_less(INT32_MAX, c.shape(0)[1])) {
    c.fail("{} classes need an output_dtype of int64", c.shape(0)[1].value());
  }
  const Extent keys = product(key_shape(c, 2));
  if (keys.is_known() && known_less(0, lines) && (keys == 0 || lines.value() % keys.value() != 0)) {
    c.fail("{} rows of logits cannot be shared between {} keys", lines.value(), keys.value());
  }
  c.set(0, {lines, count});
}

template <class T>
void sum_weights(const Task& task, int64_t line, int64_t classes, double* sums) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const T* logits = task.input<T>(0) + line * classes;
  double largest = -infinity;
  for (int64_t i = 0; i < classes; ++i) {
    const auto logit = static_cast<double>(logits[i]);
    if (!(logit < infinity)) task.fail("logit {} of row {} is {}, but must be finite or -inf", i, line, logit);
    largest = std::max(largest, logit);
  }
  if (largest == -infinity) task.fail("all logits of row {} are -inf, so no class can be drawn", line);
  double total = 0;
  for (int64_t i = 0; i < classes; ++i) {
    total += std::exp(static_cast<double>(logits[i]) - largest);
    sums[i] = total;
  }
}

void prepare_multinomial(PrepareContext& c) {
  const int64_t classes = c.shape(0)[1];
  const int64_t count = c.output_shape(0)[1];
  const int64_t table = c.workspace(byte_size(DType::float64, c.shape(0)));
  const auto sum = with_arithmetic(c.dtype(0), []<class T>(T) { return &sum_weights<T>; });
  c.for_ranges(c.shape(0)[0], 6 * static_cast<double>(classes), [=](const Task& task, int64_t first, int64_t last) {
    double* sums = task.workspace<double>(table);
    for (int64_t line = first; line < last; ++line) sum(task, line, classes, sums + line * classes);
  });
  const double cost = 5 + 4 * std::log2(static_cast<double>(classes));
  for_draws(c, RowKeys(c, 2), cost, [=, dtype = c.output_dtype(0)](const Task& task, const Draws draws) {
    for (int64_t i = draws.first; i < draws.last; ++i) {
      const int64_t place = draws.row * draws.length + i;
      const double* sums = task.workspace<double>(table) + place / count * classes;
      // The target is below the total, so some sum exceeds it. The first that does never belongs to a class of weight
      // 0.
      const double target = DrawBits(draws.key, i).uniform() * sums[classes - 1];
      store_index(task.output(0), dtype, place, std::upper_bound(sums, sums + classes, target) - sums);
    }
  });
}

const OpDef& multinomial_op() {
  static const OpDef op = {.name = "Multinomial",
                           .signature =
                               "logits: T, num_samples: int32, key: keys*int64 -> output: output_dtype; "
                               "T: number, output_dtype: index",
                           .attrs = with_seeds({{"output_dtype", DType::int64}}),
                           .infer = infer_multinomial,
                           .prepare = prepare_multinomial};
  return op;
}

}  // namespace

Output drawn_classes(const Input& logits, const Input* count) {
  const Output value = logits.output();
  const Graph graph = value.graph();
  const int last = checked_axis("random_categorical", value, -1);
  std::vector<Input> shape = dims_of(value, 0, last);
  const Output matrix = reshape(value, {product_of(shape), dim(value, last)});
  const Output draws = as_counts("the count of random_categorical", count != nullptr ? *count : 1, 0).output_in(graph);
  if (const auto& known = type_of(draws).values; !known.empty() && known_less(INT32_MAX, known[0])) {
    fail("the count of random_categorical may be at most {}, but is {}", INT32_MAX, known[0].value());
  }
  if (count != nullptr) shape.emplace_back(draws);
  return reshape(draw(graph, multinomial_op(), {matrix, cast<std::int32_t>(draws)}), shape);
}

void add_random_categorical_ops(OpTable& ops) { ops.add(multinomial_op()); }

}  // namespace symgrad::detail
