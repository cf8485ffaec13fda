#pragma once

#include "plan.hpp"

namespace symgrad::detail {

/// Orders a staged program into levels, each step as late as its readers allow, with the commit last.
///
/// If `optimize`, steps that hand rows to each other share a level and form a group, which runs as a row phase.
Plan schedule(Program program, bool optimize);

}  // namespace symgrad::detail
