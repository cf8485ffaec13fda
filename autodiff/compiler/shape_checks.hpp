#pragma once

#include <optional>

#include "../graph/body.hpp"
#include "program.hpp"

namespace symgrad::detail {

/// The nodes of `program` of which only the shapes are needed, and whose shape rules have yet to see plain numbers.
/// The passes drop such nodes, and their checks with them, so a run gives this body to `infer_body` instead.
std::optional<Body> find_shape_checks(const Program& program);

}  // namespace symgrad::detail
