#pragma once

#include <exception>
#include <memory>

#include "../../tensor/memory.hpp"
#include "../kernel.hpp"

namespace symgrad::detail::loops {

/// A kernel as x86-64 code, in pages that are never writable and executable at once.
class MachineCode {
 public:
  /// What the code passes to the functions that it calls. No exception can pass through it, so they catch theirs.
  struct Context {
    Host* host;
    std::exception_ptr error = {};
  };
  /// The calling convention returns it in rax and rdx.
  struct Outcome {
    Word value;            // From a kernel, the index that failed its check.
    std::int64_t failure;  // `succeeded`, `threw`, or the number of the check.
  };
  static constexpr std::int64_t succeeded = -1;
  static constexpr std::int64_t threw = -2;

  /// Null without AVX2, if the system refuses executable memory, or if `select_steps` refuses the kernel. The kernel
  /// must outlive the result.
  static std::unique_ptr<const MachineCode> emit(const Kernel& kernel);

  MachineCode() = default;
  ~MachineCode();
  MachineCode(const MachineCode&) = delete;
  MachineCode& operator=(const MachineCode&) = delete;

  std::int64_t bytes() const { return mapped_bytes_; }
  std::int64_t frame_bytes() const { return frame_bytes_; }

  void run(const Word* arguments, std::byte* frame, Host* host) const {
    Context context = {host};
    const Outcome outcome = entry_(arguments, frame, constants_, &context);
    if (outcome.failure == threw) std::rethrow_exception(context.error);
    if (outcome.failure != succeeded && host != nullptr)
      host->refuse(outcome.failure, static_cast<std::int64_t>(outcome.value));
  }

 private:
  using Entry = Outcome (*)(const Word* arguments, std::byte* frame, const std::byte* constants, Context* context);

  std::byte* pages_ = nullptr;
  std::int64_t mapped_bytes_ = 0;
  Entry entry_ = nullptr;
  const std::byte* constants_ = nullptr;
  std::int64_t frame_bytes_ = 0;
};

}  // namespace symgrad::detail::loops
