// Pieces from which view ops are made.
#pragma once

#include "../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// An op that keeps its input's elements in their order. `shape` works out the new extents.
OpDef reshaping_op(std::string name, Signature signature, std::function<Extents(InferContext&)> shape,
                   Attrs attrs = {});

}  // namespace symgrad::detail
