#ifdef __x86_64__
#include "assembler.hpp"

#include <deque>

#include "instructions.hpp"
#include "machine_code.hpp"

namespace symgrad::detail::loops::x86 {
namespace {

using Context = MachineCode::Context;
using Outcome = MachineCode::Outcome;
using Xbyak::Label;

// Offsets into the stack, which is aligned to a cache line.
constexpr int context_offset = Instructions::spare_stack_bytes;
constexpr int caller_stack_offset = context_offset + 8;
constexpr int saved_offset = context_offset + 64;  // Where `patch` keeps all registers.
constexpr int saved_vector_bytes = 32 * 64;
constexpr int saved_general_bytes = 16 * 8;
constexpr int saved_mask_bytes = 8 * 8;
constexpr int stack_bytes = saved_offset + saved_vector_bytes + saved_general_bytes + saved_mask_bytes;

// All but rax, rdx, rbx, rsp, rbp and r15.
constexpr std::uint32_t general_registers = 0b0111'1111'1100'0010;

template <class Function>
Outcome catching(Context* context, const Function& function) noexcept {
  try {
    return {function(), MachineCode::succeeded};
  } catch (...) {
    context->error = std::current_exception();
    return {0, MachineCode::threw};
  }
}

Outcome call_host(Context* context, std::int64_t function) noexcept {
  return catching(context, [&] {
    context->host->call(function);
    return Word{0};
  });
}

// `sizes` has a byte for each operand.
Outcome call_map(Context* context, const MapInstruction* op, Word x, Word y, Word z, std::int64_t sizes) noexcept {
  return catching(context,
                  [&] { return apply_to_scalars(*op, {x, y, z}, {sizes & 0xFF, sizes >> 8 & 0xFF, sizes >> 16}); });
}

// The operands start 64 bytes after the results.
template <class T>
void patch_lanes(T* results, T (*function)(T, T), unsigned lanes) noexcept {
  for (; lanes != 0; lanes &= lanes - 1)
    results[std::countr_zero(lanes)] = function(results[64 / sizeof(T) + std::countr_zero(lanes)], 0);
}

class Assembler final : public Instructions, public Encoder {
 public:
  Assembler(const Kernel& kernel, std::span<std::byte> buffer, bool has_avx512)
      : Instructions(buffer, has_avx512), kernel_(kernel) {}

  Assembled run(const Steps& steps) {
    const std::array callee_saved = {rbx, rbp, r12, r13, r14, r15};
    endbr64();
    for (const Xbyak::Reg64& reg : callee_saved) push(reg);
    mov(rax, rsp);
    sub(rsp, stack_bytes);
    and_(rsp, -64);
    mov(ptr[rsp + caller_stack_offset], rax);
    mov(ptr[rsp + context_offset], rcx);
    mov(rbp, rdi);
    lea(rbx, ptr[rsi + frame_bias]);
    mov(r15, rdx);
    const std::uint32_t masks = has_avx512 ? 0xFE : 0;
    Storage storage = allocate_registers(steps, {general_registers, (1U << spare_vector) - 1, masks}, *this);
    mov(rdx, MachineCode::succeeded);
    L(exit_);
    vzeroupper();
    mov(rsp, ptr[rsp + caller_stack_offset]);
    for (auto reg = callee_saved.rbegin(); reg != callee_saved.rend(); ++reg) pop(*reg);
    ret();
    for (Detour& detour : detours_)
      detour.step->action == Action::check ? encode_failure(detour) : encode_patch(detour);
    if (has_patches_) encode_saving_call();
    return {static_cast<std::int64_t>(getSize()), std::move(storage)};
  }

  void move(const Place& to, const Place& from) override { copy(to, from); }

  void encode(const Step& step, const Place& result, const std::array<Place, 4>& in) override {
    switch (step.action) {
      case Action::loop:
        compare_counter(in);
        jge(loops_.emplace_back().after, T_NEAR);
        return L(loops_.back().start);
      case Action::leave_unless:
        mov(rax, as_general(in[0]));
        test(rax, rax);
        return jz(loops_.back().after, T_NEAR);
      case Action::next:
        return copy(in[0], in[1]);
      case Action::end:
        return end_loop(step, in);
      case Action::check:
        cmp(Xbyak::Reg64(in[0].number), as_general(in[1]));
        return jae(detours_.emplace_back(&step, result, in).start, T_NEAR);
      case Action::call_host:
        mov(rsi, step.immediate);
        return call_with_context(&call_host);
      case Action::call_map:
        return encode_map(kernel_.instructions[step.immediate], result, in);
      default:
        return step.is(Primitive::patch) ? branch_to_patch(step, result, in) : compute(step, result, in);
    }
  }

 private:
  struct Loop {
    Label start, after;
  };

  /// A cold path, which is placed after the rest of the code.
  struct Detour {
    Detour(const Step* step, const Place& result, const std::array<Place, 4>& in)
        : step(step), result(result), in(in) {}

    const Step* step;
    Place result;
    std::array<Place, 4> in;
    Label start, back;
  };

  void compare_counter(const std::array<Place, 4>& in) {
    if (!in[0].is_register()) mov(rax, address_of(in[0]));
    cmp(in[0].is_register() ? Xbyak::Reg64(in[0].number) : rax, as_general(in[1]));
  }

  void end_loop(const Step& step, const std::array<Place, 4>& in) {
    const auto stride = static_cast<std::uint32_t>(step.immediate);
    in[0].is_register() ? add(Xbyak::Reg64(in[0].number), stride) : add(qword[address_of(in[0]).getRegExp()], stride);
    compare_counter(in);
    jl(loops_.back().start);
    L(loops_.back().after);
    loops_.pop_back();
  }

  template <class Function>
  void call_with_context(Function* function) {
    vzeroupper();
    mov(rdi, ptr[rsp + context_offset]);
    mov(rax, reinterpret_cast<std::uintptr_t>(function));
    call(rax);
    cmp(rdx, static_cast<std::uint32_t>(MachineCode::succeeded));
    jne(exit_, T_NEAR);
  }

  void encode_map(const Instruction& op, const Place& result, const std::array<Place, 4>& in) {
    const std::array operands = {rdx, rcx, r8};
    std::int64_t sizes = 0;
    for (int i = 0; i < 3 && in[i]; ++i) {
      mov(operands[i], address_of(in[i]));
      sizes |= size_of(kernel_.instructions[op.in[i]].dtype) << 8 * i;
    }
    mov(rsi, reinterpret_cast<std::uintptr_t>(&kernel_.maps[op.immediate]));
    mov(r9, sizes);
    call_with_context(&call_map);
    if (size_of(op.dtype) == 1) movzx(eax, al);
    if (size_of(op.dtype) == 2) movzx(eax, ax);
    vmovq(Xbyak::Xmm(result.number), rax);
  }

  void encode_failure(Detour& detour) {
    L(detour.start);
    mov(rax, Xbyak::Reg64(detour.in[0].number));
    mov(rdx, detour.step->immediate);
    jmp(exit_, T_NEAR);
  }

  void branch_to_patch(const Step& step, const Place& result, const std::array<Place, 4>& in) {
    const Xbyak::Xmm mask = vector(in[0].number, step.bytes());
    has_avx512                 ? kmovw(edx, Xbyak::Opmask(in[0].number))
    : size_of(step.dtype) == 8 ? vmovmskpd(edx, mask)
                               : vmovmskps(edx, mask);
    and_(edx, (1U << step.lanes) - 1);
    Detour& detour = detours_.emplace_back(&step, result, in);
    jnz(detour.start, T_NEAR);
    copy(result, in[1]);
    L(detour.back);
    has_patches_ = true;
  }

  void encode_patch(Detour& detour) {
    const Step& step = *detour.step;
    L(detour.start);
    vmovups(ptr[rsp], vector(detour.in[1].number, step.bytes()));
    vmovups(ptr[rsp + 64], vector(detour.in[2].number, step.bytes()));
    mov(rax, step.immediate);
    call(saving_calls_[size_of(step.dtype) == 8 ? 1 : 0]);
    vmovups(vector(detour.result.number, step.bytes()), ptr[rsp]);
    jmp(detour.back, T_NEAR);
  }

  // Calls `patch_lanes` with the function in rax and the lanes in edx, and keeps all other registers.
  void encode_saving_call() {
    const Xbyak::RegExp stack = rsp + 16;  // Past the return address and the callee's.
    const auto for_each_register = [&](bool saves) {
      Xbyak::RegExp place = stack + saved_offset;
      for (int i = 0; i < spare_vector; ++i, place = place + 64) {
        const Xbyak::Xmm reg = vector(i, has_avx512 ? 64 : 32);
        saves ? vmovups(ptr[place], reg) : vmovups(reg, ptr[place]);
      }
      for (std::uint32_t left = general_registers; left != 0; left &= left - 1, place = place + 8) {
        const Xbyak::Reg64 reg(std::countr_zero(left));
        saves ? mov(ptr[place], reg) : mov(reg, ptr[place]);
      }
      for (int i = 1; has_avx512 && i < 8; ++i, place = place + 8) {
        saves ? kmovw(ptr[place], Xbyak::Opmask(i)) : kmovw(Xbyak::Opmask(i), ptr[place]);
      }
    };
    Label common;
    for (const bool is_wide : {false, true}) {
      L(saving_calls_[is_wide ? 1 : 0]);
      push(rax);
      mov(rax, is_wide ? reinterpret_cast<std::uintptr_t>(&patch_lanes<double>)
                       : reinterpret_cast<std::uintptr_t>(&patch_lanes<float>));
      xchg(rax, ptr[rsp]);
      jmp(common);
    }
    L(common);
    for_each_register(true);
    lea(rdi, ptr[stack]);
    mov(rsi, rax);
    vzeroupper();
    call(ptr[rsp]);
    for_each_register(false);
    pop(rax);
    ret();
  }

  const Kernel& kernel_;
  std::deque<Loop> loops_;
  std::deque<Detour> detours_;
  Label exit_;
  std::array<Label, 2> saving_calls_;
  bool has_patches_ = false;
};

}  // namespace

Assembled assemble(const Kernel& kernel, const Steps& steps, bool has_avx512, std::span<std::byte> buffer) {
  return Assembler(kernel, buffer, has_avx512).run(steps);
}

}  // namespace symgrad::detail::loops::x86
#endif
