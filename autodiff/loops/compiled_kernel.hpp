#pragma once

#include <memory>
#include <optional>

#include "interpreter.hpp"
#include "x86/machine_code.hpp"

namespace symgrad::detail::loops {

/// A kernel that can be run, by any number of threads at once.
class CompiledKernel {
 public:
  /// Emits machine code if `may_emit`, if the processor, the system and the kernel's ops allow it, and if the
  /// environment variable SYMGRAD_JIT is not 0. Equal kernels share one result for as long as anyone holds it.
  static std::shared_ptr<const CompiledKernel> of(const Kernel& kernel, bool may_emit);

  CompiledKernel(const Kernel& kernel, bool emits);
  CompiledKernel(const CompiledKernel&) = delete;
  CompiledKernel& operator=(const CompiledKernel&) = delete;

  Kernel kernel() const { return {instructions_, maps_, callees_}; }
  bool is_emitted() const { return code_ != nullptr; }
  std::int64_t frame_bytes() const { return code_ ? code_->frame_bytes() : interpreter_->frame_bytes(); }

  /// `frame` starts on a cache line, with any contents. Only a kernel with checks or calls needs a host.
  void run(const Word* arguments, std::byte* frame, Host* host = nullptr) const {
    code_ ? code_->run(arguments, frame, host) : interpreter_->run(arguments, frame, host);
  }

 private:
  std::vector<Instruction> instructions_;
  std::vector<MapInstruction> maps_;
  std::vector<std::string> names_;  // Owns the callees' names, since a shared kernel may outlive their ops.
  std::vector<std::string_view> callees_;
  bool was_to_emit_;
  std::unique_ptr<const MachineCode> code_;
  std::optional<Interpreter> interpreter_;
};

/// Whether kernels that are compiled from now on may be emitted. It starts as SYMGRAD_JIT says; tests change it.
void set_emitter_enabled(bool is_enabled);
bool is_emitter_enabled();

}  // namespace symgrad::detail::loops
