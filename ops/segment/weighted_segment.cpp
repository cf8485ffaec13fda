#include "../../autodiff/graph/node_data.hpp"
#include "../array/gather.hpp"
#include "../elementwise/check.hpp"
#include "../elementwise/elementwise.hpp"
#include "../elementwise/short_floats.hpp"
#include "segment.hpp"

namespace symgrad {

Output sparse_segment_weighted_sum(Input data, Input indices, Input weights, Input segment_ids, Input num_segments) {
  const Outputs in = Inputs{data, indices, segment_ids}.outputs();
  if (in[1].shape().rank() != 1)
    detail::fail("the indices of a weighted sum must be a vector, not {}", to_string(in[1]));
  const Output rows = gather(detail::widened(in[0]), in[1]);
  Output factors = detail::with_checked_shape(detail::widened_like(weights, in[0]), shape_of(in[1]),
                                              "the shapes of the weights and of the indices");
  while (factors.shape().rank() < rows.shape().rank()) factors = expand_dims(factors, -1);
  const Output ids = detail::with_checked_shape(in[2], shape_of(in[1]), "the shapes of the ids and of the indices");
  // `unsorted_segment_sum` would drop such a row, which the other sums of bags refuse.
  const Output valid_ids = detail::checked(ids, ids >= 0, "a segment id must not be negative");
  return cast(unsorted_segment_sum(rows * factors, valid_ids, num_segments), in[0].dtype());
}

}  // namespace symgrad
