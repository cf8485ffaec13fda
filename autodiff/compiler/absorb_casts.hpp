#pragma once

#include "program.hpp"

namespace symgrad::detail {

/// Avoids widened copies of 16-bit floats. A kernel that can read them does so in place of their cast to float32, and
/// an op that only picks elements, such as a gather, comes before the cast.
Program absorb_casts(const Program& program);

}  // namespace symgrad::detail
