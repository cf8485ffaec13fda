#include "machine_code.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "../../cpu/dispatch.hpp"

#ifdef __x86_64__
#include "assembler.hpp"
#endif

namespace symgrad::detail::loops {

MachineCode::~MachineCode() {
  if (pages_ != nullptr) munmap(pages_, mapped_bytes_);
}

std::unique_ptr<const MachineCode> MachineCode::emit([[maybe_unused]] const Kernel& kernel) {
#ifdef __x86_64__
  if (active_isa() == Isa::baseline) return nullptr;
  const bool has_avx512 = active_isa() == Isa::avx512;
  const std::optional<x86::Steps> steps = x86::select_steps(kernel, has_avx512);
  if (!steps) return nullptr;

  // No step, with its spills, is longer than this. Pages that stay untouched cost nothing, and are given back.
  constexpr std::int64_t most_step_bytes = 512;
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  auto code = std::make_unique<MachineCode>();
  code->mapped_bytes_ = round_up(std::ssize(steps->by_value) * most_step_bytes, page) + 2 * page;
  void* pages =
      mmap(nullptr, code->mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  code->pages_ = static_cast<std::byte*>(pages);

  // Clang's UBSan reads the bytes before a function that is called through a pointer.
  std::byte* entry = code->pages_ + alignment;
  const x86::Assembled made = x86::assemble(kernel, *steps, has_avx512, {entry, code->pages_ + code->mapped_bytes_});
  std::byte* constants = entry + round_up(made.bytes, alignment);
  const std::span<const std::byte> pool = std::as_bytes(std::span(made.storage.constants));
  const std::int64_t used = round_up(std::ranges::copy(pool, constants).out - code->pages_, page);
  if (used < code->mapped_bytes_ && munmap(code->pages_ + used, code->mapped_bytes_ - used) == 0)
    code->mapped_bytes_ = used;
  if (mprotect(pages, code->mapped_bytes_, PROT_READ | PROT_EXEC) != 0) return nullptr;
  code->entry_ = reinterpret_cast<Entry>(entry);
  code->constants_ = constants;
  code->frame_bytes_ = made.storage.frame_bytes;
  return code;
#else
  return nullptr;
#endif
}

}  // namespace symgrad::detail::loops
