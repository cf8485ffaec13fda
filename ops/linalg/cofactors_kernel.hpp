#pragma once

#include "../../autodiff/graph/prepare_context.hpp"

namespace symgrad::detail {

void prepare_cofactors(PrepareContext& c);

}  // namespace symgrad::detail
