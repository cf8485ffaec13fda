// Nodes whose attrs ask for a result where symgrad's op of that name fails. They are built from other ops.
#pragma once

#include "importer.hpp"

namespace symgrad::detail {

/// Null for an op that has no such attr.
Adapter find_lenient_adapter(std::string_view op);

}  // namespace symgrad::detail
