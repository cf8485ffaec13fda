#pragma once

namespace symgrad::detail {

/// One turn of a loop that waits for another thread, and keeps its core.
inline void spin_once() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace symgrad::detail
