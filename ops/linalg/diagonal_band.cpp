#include "diagonal_band.hpp"

#include "../../autodiff/graph/node_data.hpp"
#include "../elementwise/elementwise.hpp"

namespace symgrad::detail {

Extent DiagonalBand::longest(const Extents& shape) const {
  return min(shape[shape.size() - 2] + std::min<std::int64_t>(highest, 0),
             shape.back() - std::max<std::int64_t>(lowest, 0));
}

void DiagonalBand::require_within(const InferContext& c, const Extents& shape) const {
  for (const std::int64_t k : {lowest, highest}) {
    const Extent limit = shape[shape.size() - (k > 0 ? 1 : 2)];
    if (k != 0 && known_less(limit, std::abs(k) + 1)) c.fail("the matrix has no diagonal {}", k);
  }
}

DiagonalBand infer_band(InferContext& c, int input) {
  const Dims band = c.fixed_ints(input);
  if (c.rank(input) > 1 || band.empty() || band.size() > 2)
    c.fail("k must be one diagonal, or the lowest and the highest");
  if (band[0] > band.back()) c.fail("the lowest diagonal, {}, is above the highest, {}", band[0], band.back());
  const auto& align = c.attr<std::string>("align");
  if (align != "LEFT_LEFT" && align != "LEFT_RIGHT" && align != "RIGHT_LEFT" && align != "RIGHT_RIGHT") {
    c.fail("align must be LEFT_LEFT, LEFT_RIGHT, RIGHT_LEFT or RIGHT_RIGHT, not \"{}\"", align);
  }
  return {band[0], band.back()};
}

DiagonalBand band_of(const Output& k) { return {type_of(k).values.front().value(), type_of(k).values.back().value()}; }

Output padding_before(const Node& node, const Output& k, const Output& rows, const Output& columns,
                      const Output& longest) {
  const auto& align = node.attr<std::string>("align");
  const Output is_right = where(k >= 0, align.starts_with("RIGHT"), align.ends_with("RIGHT"));
  return where(is_right, longest - minimum(rows + minimum(k, 0), columns - maximum(k, 0)), 0);
}

}  // namespace symgrad::detail
