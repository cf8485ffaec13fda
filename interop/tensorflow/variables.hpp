// TensorFlow's variables, of both kinds. Several nodes of a file may stand for one.
#pragma once

#include "importer.hpp"

namespace symgrad::detail {

NodeData& import_variable(Importer& importer, PendingNode& node);

/// The variable, under the node's name.
NodeData& add_variable(Importer& importer, const PendingNode& node, const Shape& shape, DType dtype,
                       const Output& first);

}  // namespace symgrad::detail
