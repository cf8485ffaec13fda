#pragma once

#include "scan_builder.hpp"

namespace symgrad::detail {

/// True for a Scan or a While whose step is elementwise ops on a few numbers. Running a plan for each such step would
/// cost several times the arithmetic.
bool fits_registers(const PrepareContext& c);

/// The kernel of such a loop. The whole step is one map program, whose carries never leave its registers.
void prepare_register_loop(PrepareContext& c);

}  // namespace symgrad::detail
