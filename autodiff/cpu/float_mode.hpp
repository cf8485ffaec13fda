#pragma once

#include <cstdint>

namespace symgrad::detail {

/// While it lives, this thread rounds to nearest, never traps and flushes subnormals, which are very slow.
class FloatMode {
 public:
  FloatMode() : FloatMode(kernel_mode) {}
  /// Another mode instead, such as one that was `saved`.
  explicit FloatMode(std::uint64_t mode) : saved_(read()) { write(mode); }
  ~FloatMode() { write(saved_); }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

  /// The mode that this thread had before.
  std::uint64_t saved() const { return saved_; }

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t kernel_mode = 0x9FC0;  // MXCSR: flush to zero, denormals are zero, all masks.
  static std::uint64_t read() { return __builtin_ia32_stmxcsr(); }
  static void write(std::uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t kernel_mode = 1 << 24;  // FPCR: flush to zero.
  static std::uint64_t read() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  static constexpr std::uint64_t kernel_mode = 0;
  static std::uint64_t read() { return 0; }
  static void write(std::uint64_t) {}
#endif
  std::uint64_t saved_;
};

}  // namespace symgrad::detail
