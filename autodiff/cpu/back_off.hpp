#pragma once

#include <thread>

namespace symgrad::detail {

inline constexpr int spins_before_yielding = 256;

/// One turn of a loop that has waited `spins` turns for another thread.
inline void back_off(int spins) {
  if (spins >= spins_before_yielding) {
    std::this_thread::yield();
    return;
  }
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace symgrad::detail
