#include "compiled_kernel.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <unordered_map>

#include "../tensor/hash.hpp"
#include "../tensor/memory.hpp"

namespace symgrad::detail::loops {
namespace {

std::atomic<bool>& emitter_switch() {
  static std::atomic<bool> is_enabled = [] {
    const char* setting = std::getenv("SYMGRAD_JIT");
    return setting == nullptr || std::string_view(setting) != "0";
  }();
  return is_enabled;
}

std::uint64_t hash_of(const Kernel& kernel) {
  std::uint64_t hash = 0;
  for (const Instruction& op : kernel.instructions) {
    hash = mix(hash + static_cast<int>(op.opcode) + (static_cast<Word>(op.in[0] + 3 * op.in[1]) << 8)) + op.immediate;
  }
  for (const MapInstruction& op : kernel.maps) {
    hash = mix(hash + reinterpret_cast<Word>(op.loop)) + reinterpret_cast<Word>(op.node) +
           std::bit_cast<Word>(op.parameter);
  }
  for (const std::string_view name : kernel.callees) hash = mix(hash) + std::hash<std::string_view>()(name);
  return hash;
}

/// The kernels that are in use, by their hashes.
struct SharedKernels {
  std::mutex mutex;
  std::unordered_map<std::uint64_t, std::weak_ptr<const CompiledKernel>> by_hash;
  std::size_t next_sweep = 64;
};

}  // namespace

void set_emitter_enabled(bool is_enabled) { emitter_switch() = is_enabled; }

bool is_emitter_enabled() { return emitter_switch(); }

CompiledKernel::CompiledKernel(const Kernel& kernel, bool emits)
    : instructions_(kernel.instructions.begin(), kernel.instructions.end()),
      maps_(kernel.maps.begin(), kernel.maps.end()),
      names_(kernel.callees.begin(), kernel.callees.end()),
      callees_(names_.begin(), names_.end()),
      was_to_emit_(emits),
      code_(emits ? MachineCode::emit(this->kernel()) : nullptr) {
  if (code_ == nullptr) interpreter_.emplace(this->kernel());
  retained_bytes() += std::ssize(instructions_) * std::int64_t{sizeof(Instruction)} + (code_ ? code_->bytes() : 0);
}

std::shared_ptr<const CompiledKernel> CompiledKernel::of(const Kernel& kernel, bool may_emit) {
  static SharedKernels& shared = *new SharedKernels;  // Sessions may outlive the other statics.
  const bool emits = may_emit && is_emitter_enabled();
  const std::uint64_t hash = hash_of(kernel) + (emits ? 1 : 0);
  std::shared_ptr<const CompiledKernel> found;
  {
    const std::scoped_lock lock(shared.mutex);
    if (const auto entry = shared.by_hash.find(hash); entry != shared.by_hash.end()) found = entry->second.lock();
  }
  if (found && found->was_to_emit_ == emits && std::ranges::equal(found->instructions_, kernel.instructions) &&
      std::ranges::equal(found->maps_, kernel.maps) && std::ranges::equal(found->callees_, kernel.callees)) {
    return found;
  }
  found = std::make_shared<const CompiledKernel>(kernel, emits);
  const std::scoped_lock lock(shared.mutex);
  shared.by_hash[hash] = found;
  if (shared.by_hash.size() >= shared.next_sweep) {
    std::erase_if(shared.by_hash, [](const auto& entry) { return entry.second.expired(); });
    shared.next_sweep = 2 * shared.by_hash.size() + 64;
  }
  return found;
}

}  // namespace symgrad::detail::loops
