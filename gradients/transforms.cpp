#include "transforms.hpp"

#include "../ops/array/dims.hpp"
#include "../ops/array/fill.hpp"
#include "../ops/array/gather.hpp"
#include "../ops/array/join.hpp"
#include "../ops/control/cond.hpp"
#include "../ops/elementwise/check.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "batching/batch_step.hpp"
#include "batching/chunks.hpp"
#include "batching/row_function.hpp"
#include "gradient_parts.hpp"
#include "push_forward.hpp"

namespace symgrad {
namespace detail {
namespace {

Output dense_or_zeros(const std::optional<Gradient>& gradient, const Output& x) {
  return gradient ? with_checked_shape(gradient->dense(), shape_of(x)) : zeros_like(x);
}

Outputs dense_gradients(const MaybeGradients& gradients, Outputs xs) {
  std::ranges::transform(gradients, xs, xs.begin(), dense_or_zeros);
  return xs;
}

Tangents directions_for(const Outputs& xs, const Inputs& given, const char* what) {
  if (std::ssize(xs) != given.size()) fail("there are {} xs, but {} {}s", xs.size(), given.size(), what);
  Tangents directions;
  for (const Output& x : xs) {
    directions.push_back(direction_for(x, given[static_cast<int>(directions.size())].output_like(x), what));
  }
  return directions;
}

GradientOptions gradient_options(const TransformOptions& options) {
  return {.registry = options.registry, .keep_zeros = options.keep_zeros};
}

Output count_of_elements(const Output& x) { return product_of(dims_of(x)).output_in(x.graph(), DType::int64); }

Output count_of_elements(const Outputs& values) {
  Output count = count_of_elements(values[0]);
  for (std::size_t i = 1; i < values.size(); ++i) count += count_of_elements(values[i]);
  return count;
}

Extent known_elements(const Outputs& values) {
  Extent count = 0;
  for (const Output& value : values) count = count + product(type_of(value).shape);
  return count;
}

// One-hot seeds, one row for each of `numbers`. Number k is 1 at element k of all `values`, flattened and concatenated.
RowList unit_rows(const Outputs& values, const Output& numbers, bool is_all) {
  RowList rows;
  Output first = Input(0).output_like(numbers);
  for (const Output& value : values) {
    const Output end = first + count_of_elements(value);
    const Output places = reshape(range(first, end), shape_of(value));
    rows.push_back({cast(equal(with_row_rank(numbers, value.shape().rank()), places), value.dtype()), true});
    first = end;
  }
  if (values.size() == 1) rows[0].units = std::make_shared<Rows::Units>(Rows::Units{numbers, is_all});
  return rows;
}

/// Runs `pass` on a one-hot seed for each element of `seeded`. `[i][j]` stacks result j over the elements of value i.
std::vector<Outputs> unit_passes(const Outputs& seeded, const FunctionOfRow& pass, const TransformOptions& options) {
  Outputs stacks;
  if (seeded.size() == 1 && known_elements(seeded) == 1) {
    for (const Output& result : pass({ones_like(seeded[0])})) stacks.push_back(expand_dims(result, 0));
  } else {
    const auto source = [&](const Output& numbers, bool is_all) { return unit_rows(seeded, numbers, is_all); };
    stacks = map_in_chunks(count_of_elements(seeded), source, pass, options);
  }
  if (seeded.size() == 1) return {stacks};
  std::vector<Input> counts;
  for (const Output& value : seeded) counts.emplace_back(count_of_elements(value));
  std::vector<Outputs> parts(seeded.size());
  for (const Output& stack : stacks) {
    const Outputs pieces = split_sizes(stack, counts, 0);
    for (std::size_t i = 0; i < pieces.size(); ++i) parts[i].push_back(pieces[i]);
  }
  return parts;
}

/// The Jacobian of each of `ys` for each of `xs`, in that order.
class JacobianBlocks {
 public:
  JacobianBlocks(Outputs ys, Outputs xs, const TransformOptions& options)
      : ys_(std::move(ys)), xs_(std::move(xs)), options_(options), rules_(options.registry, options.keep_zeros) {}

  Outputs build() const {
    if (xs_.empty()) return {};
    const Graph::NameScope scope = ys_[0].graph().scope("gradients");
    const Extent rows = known_elements(ys_);
    const Extent columns = known_elements(xs_);
    if (rows == columns || rows == 1 || known_less(rows, columns)) return by_rows();
    if (columns == 1 || known_less(columns, rows)) return by_columns();
    return cond(
        count_of_elements(xs_) < count_of_elements(ys_), [&] { return by_columns(); }, [&] { return by_rows(); });
  }

 private:
  static Output shaped(const Output& block, const Output& y, const Output& x) {
    std::vector<Input> shape = dims_of(y);
    std::ranges::copy(dims_of(x), std::back_inserter(shape));
    return reshape(block, shape);
  }

  Outputs by_rows() const {
    const auto backward = [&](const Outputs& units) {
      std::vector<Seed> seeds;
      for (std::size_t i = 0; i < ys_.size(); ++i) seeds.push_back({ys_[i], units[i]});
      return dense_gradients(backpropagate(seeds, xs_, rules_), xs_);
    };
    const std::vector<Outputs> rows = unit_passes(ys_, backward, options_);
    Outputs blocks;
    for (std::size_t i = 0; i < ys_.size(); ++i) {
      for (std::size_t j = 0; j < xs_.size(); ++j) blocks.push_back(shaped(rows[i][j], ys_[i], xs_[j]));
    }
    return blocks;
  }

  // Forward mode needs rules for the ops that gradient rules build. If a user's op lacks one, this goes by rows.
  Outputs by_columns() const try {
    const auto forward = [&](const Outputs& units) {
      const Tangents tangents = push_forward(xs_, {units.begin(), units.end()}, ys_, rules_);
      return dense_gradients({tangents.begin(), tangents.end()}, ys_);
    };
    const std::vector<Outputs> columns = unit_passes(xs_, forward, options_);
    Outputs blocks;
    for (std::size_t i = 0; i < ys_.size(); ++i) {
      for (std::size_t j = 0; j < xs_.size(); ++j) {
        const Output block = with_axis_moved(columns[j][i], 0, ys_[i].shape().rank());
        blocks.push_back(cast(shaped(block, ys_[i], xs_[j]), xs_[j].dtype()));
      }
    }
    return blocks;
  } catch (const NotFound&) {
    return by_rows();
  }

  Outputs ys_;
  Outputs xs_;
  const TransformOptions& options_;
  RulesInUse rules_;
};

}  // namespace
}  // namespace detail

Output jvp(Input y, const Inputs& xs, const Inputs& tangents, const TransformOptions& options) {
  const Outputs values = xs.outputs();
  const Output result = y.output();
  detail::require_differentiable(result, values);
  const Graph::NameScope scope = result.graph().scope("gradients");
  const detail::RulesInUse rules(options.registry, options.keep_zeros);
  const detail::Tangents directions = detail::directions_for(values, tangents, "tangent");
  return detail::dense_or_zeros(detail::push_forward(values, directions, {result}, rules)[0], result);
}

Outputs hvp(Input y, const Inputs& xs, const Inputs& vectors, const TransformOptions& options) {
  const Outputs values = xs.outputs();
  const Output result = y.output();
  const detail::MaybeGradients first = detail::connected_gradients(result, values, detail::gradient_options(options));
  const Graph::NameScope scope = result.graph().scope("gradients");
  const std::vector<detail::Seed> seeds = detail::seeds_along(first, detail::directions_for(values, vectors, "vector"));
  const detail::RulesInUse rules(options.registry, options.keep_zeros);
  return detail::dense_gradients(detail::backpropagate(seeds, values, rules), values);
}

Output jacobian(Input y, Input x, const TransformOptions& options) { return jacobians(y, {x}, options)[0]; }

template <int>
Outputs jacobians(Input y, const Inputs& xs, const TransformOptions& options) {
  const Outputs values = xs.outputs();
  const Output result = y.output();
  detail::require_differentiable(result, values);
  return detail::JacobianBlocks({result}, values, options).build();
}
template Outputs jacobians<>(Input, const Inputs&, const TransformOptions&);

Output hessian(Input y, Input x, const TransformOptions& options) { return hessians(y, {x}, options)[0][0]; }

template <int>
std::vector<Outputs> hessians(Input y, const Inputs& xs, const TransformOptions& options) {
  const Outputs values = xs.outputs();
  const detail::MaybeGradients first =
      detail::connected_gradients(y.output(), values, detail::gradient_options(options));
  const Outputs blocks = detail::JacobianBlocks(detail::dense_gradients(first, values), values, options).build();
  std::vector<Outputs> rows;
  for (auto row = blocks.begin(); row != blocks.end(); row += xs.size()) rows.emplace_back(row, row + xs.size());
  return rows;
}
template std::vector<Outputs> hessians<>(Input, const Inputs&, const TransformOptions&);

Outputs per_example_gradients(const std::function<Output(const Outputs& example)>& loss, const Inputs& batch,
                              const Inputs& xs, const TransformOptions& options) {
  const Outputs values = xs.outputs();
  const detail::RowList examples = detail::rows_of_inputs(batch, "per_example_gradients");
  const Location location = detail::current_location();
  const auto source = [&](const Output& numbers, bool is_all) {
    detail::RowList chunk = examples;
    for (detail::Rows& rows : chunk) rows.value = is_all ? rows.value : gather(rows.value, numbers);
    return chunk;
  };
  const auto of_example = [&](Outputs example) {
    for (Output& part : example) part = expand_dims(part, 0);
    const Output y = loss(example);
    detail::set_current_location(location);
    return detail::dense_gradients(detail::connected_gradients(y, values, detail::gradient_options(options)), values);
  };
  return detail::map_in_chunks(dim(examples[0].value, 0), source, of_example, options, true);
}

}  // namespace symgrad
