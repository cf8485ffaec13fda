#include "chunks.hpp"

#include "../../ops/array/dims.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/array/slice.hpp"
#include "../../ops/control/scan_builder.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "batch_step.hpp"
#include "row_function.hpp"
#include "row_memory.hpp"

namespace symgrad::detail {
namespace {

// whole / part, rounded up. It is at least 1, so that it can be a divisor even if `whole` turns out 0.
Output divided_up(const Output& whole, const Output& part) { return maximum(floor_div(whole + part - 1, part), 1); }

}  // namespace

Outputs map_in_chunks(const Output& count, const RowSource& source, const FunctionOfRow& function,
                      const TransformOptions& options, bool draws_per_row) {
  if (options.chunk_bytes < 1) fail("TransformOptions::chunk_bytes must be positive, not {}", options.chunk_bytes);
  const Output all_numbers = range(0, count);
  const RowList all = source(all_numbers, true);
  const RowFunction traced(function, all, draws_per_row);
  const std::optional<Output> row_bytes = working_bytes_of_row(traced.body(), traced.arguments(all, all_numbers));
  if (!row_bytes) return traced.on_rows(all, all_numbers, options.batching);
  const Output most_rows = maximum(floor_div(options.chunk_bytes, maximum(*row_bytes, 1)), 1);
  const Output steps = divided_up(count, most_rows);
  if (type_of(steps).values == std::vector<Extent>{1}) return traced.on_rows(all, all_numbers, options.batching);

  // The chunks have one size, so the last may repeat a row.
  const Output size = minimum(divided_up(count, steps), count);
  ScanBuilder loop(steps, false);
  const Output numbers = minimum(loop.index() * size + range(0, size), count - 1);
  std::vector<int> stacks;
  for (const Output& chunk : traced.on_rows(source(numbers, false), numbers, options.batching)) {
    stacks.push_back(loop.add_stack(chunk));
  }
  loop.finish(true);
  Outputs results;
  for (const int stack : stacks) {
    const Output padded = with_axes_joined(loop.stacked(stack), 0);
    std::vector<Input> extents = dims_of(padded);
    extents[0] = count;
    results.push_back(block(padded, std::vector<std::int64_t>(extents.size()), extents));
  }
  return results;
}

}  // namespace symgrad::detail
