// Converts between TensorFlow's Assert and symgrad's Checked.
#pragma once

#include "exporter.hpp"
#include "importer.hpp"

namespace symgrad::detail {

/// An Assert fails the runs that wait for it. Its message is its strings; the values that it would print are not built.
NodeData& import_assert(Importer& importer, PendingNode& node);

void lower_checked(Exporter& exporter, NodeData& node);

}  // namespace symgrad::detail
