#pragma once

#include <string>

#include "bound_segment.hpp"

namespace symgrad::detail {

/// The node's op type or, for a fused region, the types of the ops in it.
std::string describe_op(const NodeData& node);

/// A line for each phase, followed by a line for each kernel in it.
std::string describe_phases(const BoundSegment& segment);

}  // namespace symgrad::detail
