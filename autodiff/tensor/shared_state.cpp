#include "shared_state.hpp"

#include "error.hpp"

namespace symgrad::detail {

void throw_moved_from() { throw FailedPrecondition("an object was used after it had been moved from"); }

}  // namespace symgrad::detail
