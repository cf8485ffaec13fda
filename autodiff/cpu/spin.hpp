#pragma once

namespace symgrad::detail {

/// One iteration of a spin-wait.
inline void spin_once() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace symgrad::detail
