#pragma once

#include "exporter.hpp"

namespace symgrad::detail {

/// Writes its value, with a mark that TensorFlow ignores.
void lower_custom_gradient(Exporter& exporter, NodeData& node);

}  // namespace symgrad::detail
