#pragma once

#include <symgrad/autodiff/loops/compiled_kernel.hpp>
#include <symgrad/symgrad.hpp>

namespace symgrad::test {

/// While it lives, new kernels are interpreted.
class WithoutEmitter {
 public:
  WithoutEmitter() { detail::loops::set_emitter_enabled(false); }
  ~WithoutEmitter() { detail::loops::set_emitter_enabled(was_enabled_); }
  WithoutEmitter(const WithoutEmitter&) = delete;
  WithoutEmitter& operator=(const WithoutEmitter&) = delete;

 private:
  bool was_enabled_ = detail::loops::is_emitter_enabled();
};

inline bool has_emitter() {
  return detail::loops::is_emitter_enabled() && (instruction_set() == "avx2" || instruction_set() == "avx512");
}

}  // namespace symgrad::test
