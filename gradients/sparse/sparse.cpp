#include "sparse.hpp"

#include "../../autodiff/graph/node_data.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/array/gather.hpp"
#include "../../ops/array/join.hpp"
#include "../../ops/array/shape.hpp"
#include "../../ops/elementwise/check.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../backpropagate.hpp"
#include "../batching/chunks.hpp"
#include "../gradient_parts.hpp"
#include "../gradients.hpp"
#include "../transforms.hpp"
#include "colouring.hpp"

namespace symgrad {
namespace detail::sparsity {
namespace {

using Coordinates = std::vector<std::int64_t>;

void require_inside(const Coordinates& rows, const Coordinates& columns, std::int64_t height, std::int64_t width) {
  if (rows.size() != columns.size()) {
    fail("the pattern has {} rows, but {} columns; it needs one of each for every entry", rows.size(), columns.size());
  }
  if (std::ssize(rows) > most_entries) {
    fail<ResourceExhausted>("the pattern has {} entries, but the limit is {}", rows.size(), most_entries);
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] >= 0 && rows[i] < height && columns[i] >= 0 && columns[i] < width) continue;
    fail("entry {} of the pattern, ({}, {}), lies outside the {} by {} matrix", i, rows[i], columns[i], height, width);
  }
}

Pattern pattern_for(const Output& y, const Output& x, const SparseOptions& options) {
  if (!options.pattern) return find_pattern(y, x, registry_or_standard(options.registry));
  const auto& [rows, columns] = *options.pattern;
  const std::int64_t width = elements_for_pattern(x, x.shape());
  const std::int64_t height = elements_for_pattern(y, y.shape());
  require_inside(rows, columns, height, width);
  std::vector<std::array<std::int32_t, 2>> entries(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    entries[i] = {static_cast<std::int32_t>(rows[i]), static_cast<std::int32_t>(columns[i])};
  }
  return Pattern::of(height, width, std::move(entries));
}

// Runs `pass` once for each colour, on a seed shaped as `like` that is 1 at the elements of that colour and 0
// elsewhere. Returns the results, flattened and concatenated: the compressed matrix.
Output passes_over(const Colours& colours, const Output& like, const std::function<Output(const Output&)>& pass,
                   const TransformOptions& options) {
  const Graph graph = like.graph();
  const Output places = reshape(Input(Tensor::from(colours.of)).output_in(graph), shape_of(like));
  const auto of_colour = [&](const Outputs& colour) {
    return Outputs{reshape(pass(cast(equal(places, cast<std::int32_t>(colour[0])), like.dtype())), {-1})};
  };
  const Output count = Input(colours.count).output_in(graph, DType::int64);
  if (colours.count == 1) return of_colour({count - 1})[0];
  const auto colours_of_chunk = [](const Output& numbers, bool /*is_all*/) { return RowList{{numbers, true}}; };
  return reshape(map_in_chunks(count, colours_of_chunk, of_colour, options)[0], {-1});
}

Output gradient_of(const Output& y, const Output& x, const std::optional<Output>& seed, const SparseOptions& options) {
  const GradientOptions chosen = {.seed = seed, .registry = options.registry, .keep_zeros = options.keep_zeros};
  return with_checked_shape(gradients(y, {x}, chosen)[0], shape_of(x));
}

SparseMatrix matrix_from(const Pattern& pattern, const Colouring& colouring, const Output& y, const Output& x,
                         const SparseOptions& options) {
  const TransformOptions shared = {options.registry, options.keep_zeros, options.batching, options.chunk_bytes};
  const auto backward = [&](const Output& seed) { return gradient_of(y, x, seed, options); };
  const auto forward = [&](const Output& tangent) { return cast(jvp(y, {x}, {tangent}, shared), x.dtype()); };
  const Location location = current_location();
  const Graph::NameScope scope = x.graph().scope("gradients");
  Outputs sums;
  if (colouring.rows.count > 0) sums.push_back(passes_over(colouring.rows, y, backward, shared));
  if (colouring.columns.count > 0) sums.push_back(passes_over(colouring.columns, x, forward, shared));
  SparseMatrix matrix = {.rows = {},
                         .columns = {pattern.columns.begin(), pattern.columns.end()},
                         .values = {},
                         .row_count = pattern.row_count(),
                         .column_count = pattern.column_count,
                         .passes = colouring.passes()};
  matrix.rows.reserve(matrix.columns.size());
  for (std::int64_t row = 0; row < pattern.row_count(); ++row) matrix.rows.resize(pattern.starts[row + 1], row);
  matrix.values = sums.empty() ? fill({0}, Input(0).output_like(x))
                               : gather(sums.size() == 1 ? sums[0] : concat(sums, 0), Tensor::from(colouring.places));
  set_current_location(location);
  return matrix;
}

// Forward mode needs rules for the ops that gradient rules build, which a user's op may lack.
SparseMatrix matrix_in_fewest_passes(const Pattern& pattern, const Output& y, const Output& x,
                                     const SparseOptions& options) {
  const Colouring colouring = colour_both_ways(pattern);
  try {
    return matrix_from(pattern, colouring, y, x, options);
  } catch (const NotFound&) {
    if (colouring.columns.count == 0) throw;
    return matrix_from(pattern, colour_rows(pattern), y, x, options);
  }
}

}  // namespace
}  // namespace detail::sparsity

void detail::require_values_of(const SparseMatrix& matrix, const Tensor& values, Location location) {
  set_current_location(location);
  if (!is_float(values.dtype()) || values.shape() != Shape{matrix.rows.size()}) {
    fail("the matrix has {} entries, so its values cannot be {}", matrix.rows.size(),
         describe(values.dtype(), values.shape()));
  }
  sparsity::require_inside(matrix.rows, matrix.columns, matrix.row_count, matrix.column_count);
}

template <int>
SparseMatrix sparse_jacobian(Input y, Input x, const SparseOptions& options) {
  namespace sparsity = detail::sparsity;
  const Output value = x.output();
  const Output result = y.output();
  detail::require_differentiable(result, {value});
  const sparsity::Pattern pattern = sparsity::pattern_for(result, value, options);
  return sparsity::matrix_in_fewest_passes(pattern, result, value, options);
}
template SparseMatrix sparse_jacobian<>(Input, Input, const SparseOptions&);

template <int>
SparseMatrix sparse_hessian(Input y, Input x, const SparseOptions& options) {
  namespace sparsity = detail::sparsity;
  const Output value = x.output();
  const Output result = y.output();
  const Location location = detail::current_location();
  sparsity::elements_for_pattern(value, value.shape());
  const Output slope = sparsity::gradient_of(result, value, {}, options);
  detail::set_current_location(location);
  const sparsity::Pattern found = sparsity::pattern_for(slope, value, options);
  const sparsity::Pattern pattern = found.mirrored();
  // A custom rule need not be the gradient of any function, and its derivative is then not symmetric.
  if (!options.pattern && pattern != found) return sparsity::matrix_in_fewest_passes(pattern, slope, value, options);
  return sparsity::matrix_from(pattern, sparsity::colour_symmetric(pattern), slope, value, options);
}
template SparseMatrix sparse_hessian<>(Input, Input, const SparseOptions&);

}  // namespace symgrad
