#include "../../autodiff/graph/node_data.hpp"
#include "../array/gather.hpp"
#include "../array/moved_axes.hpp"
#include "../elementwise/check.hpp"
#include "../elementwise/elementwise.hpp"
#include "../elementwise/short_floats.hpp"
#include "segment.hpp"

namespace symgrad::detail {

Output weighted_segment_sum(const Input& data, const Input& indices, const Input& weights, const Input& segment_ids,
                            const Input& num_segments) {
  const Outputs in = Inputs{data, indices, segment_ids}.outputs();
  if (in[1].shape().rank() != 1) fail("the indices of a weighted sum must be a vector, not {}", to_string(in[1]));
  const Output rows = gather(widened(in[0]), in[1]);
  Output factors =
      with_checked_shape(widened_like(weights, in[0]), shape_of(in[1]), "the shapes of the weights and of the indices");
  factors = with_trailing_axes(factors, rows.shape().rank() - 1);
  const Output ids = with_checked_shape(in[2], shape_of(in[1]), "the shapes of the ids and of the indices");
  // `unsorted_segment_sum` would drop a row with a negative id, but the other sparse segment sums refuse it.
  const Output valid_ids = checked(ids, ids >= 0, "a segment id must not be negative");
  return cast(unsorted_segment_sum(rows * factors, valid_ids, num_segments), in[0].dtype());
}

}  // namespace symgrad::detail
