#ifdef __x86_64__
#include "instructions.hpp"

namespace symgrad::detail::loops::x86 {

Xbyak::RegExp Instructions::memory_for(const Step& step, const std::array<Place, 4>& in) {
  const Xbyak::RegExp start = Xbyak::Reg64(in[0].number) + step.immediate;
  return in[1] ? start + Xbyak::Reg64(in[1].number) * static_cast<int>(size_of(step.dtype)) : start;
}

void Instructions::copy_bytes(int bytes, const Xbyak::RegExp& to, const Xbyak::RegExp& from) {
  const Xbyak::Xmm spare = vector(spare_vector, std::max(bytes, 16));
  if (bytes >= 16) {
    vmovups(spare, ptr[from]);
    vmovups(ptr[to], spare);
  } else if (bytes == 8) {
    vmovsd(spare, ptr[from]);
    vmovsd(ptr[to], spare);
  } else if (bytes == 4) {
    vmovss(spare, ptr[from]);
    vmovss(ptr[to], spare);
  } else {
    for (int i = 0; i < bytes; ++i) {
      vpinsrb(spare, spare, ptr[from + i], 0);
      vpextrb(ptr[to + i], spare, 0);
    }
  }
}

// In pieces, because AVX2 has no masks for bytes, and its masked store is ten times slower on AMD's processors.
void Instructions::copy_first(const Step& step, const Place& count, const Xbyak::RegExp& to,
                              const Xbyak::RegExp& from) {
  const auto size = static_cast<int>(size_of(step.dtype));
  if (count.kind == Place::Kind::constant) {
    for (auto rest = static_cast<int>(count.value->immediate) * size; rest > 0; rest &= rest - 1) {
      copy_bytes(rest & -rest, to + (rest & (rest - 1)), from + (rest & (rest - 1)));
    }
    return;
  }
  imul(rax, as_general(count), size);
  for (int piece = size; piece <= step.lanes * size; piece *= 2) {
    Xbyak::Label skip;
    test(al, piece);
    jz(skip);
    sub(eax, piece);
    copy_bytes(piece, to + rax, from + rax);
    L(skip);
  }
}

// `load_first` and `store_first` cut a vector into the same pieces, so that store-to-load forwarding works.
void Instructions::load_first(int bytes, int number, const Xbyak::RegExp& from) {
  const Xbyak::Xmm half(number);
  bytes >= 16 ? vmovups(half, ptr[from]) : bytes >= 8 ? vmovsd(half, ptr[from]) : vmovss(half, ptr[from]);
  if (bytes == 12) vinsertps(half, half, ptr[from + 8], 2 << 4);
  if (bytes <= 16) return;
  load_first(bytes - 16, spare_vector, from + 16);
  vinsertf128(Xbyak::Ymm(number), Xbyak::Ymm(number), Xbyak::Xmm(spare_vector), 1);
}

void Instructions::store_first(int bytes, const Xbyak::RegExp& to, int number) {
  const Xbyak::Xmm half(number);
  bytes >= 16 ? vmovups(ptr[to], half) : bytes >= 8 ? vmovsd(ptr[to], half) : vmovss(ptr[to], half);
  if (bytes == 12) vextractps(ptr[to + 8], half, 2);
  if (bytes <= 16) return;
  vextractf128(Xbyak::Xmm(spare_vector), Xbyak::Ymm(number), 1);
  store_first(bytes - 16, to + 16, spare_vector);
}

int Instructions::fixed_bytes(const Step& step, const Place& count) const {
  const bool is_fixed =
      !has_avx512 && count && count.value->bank == Bank::general && count.value->is(Primitive::constant);
  return is_fixed && size_of(step.dtype) >= 4 ? static_cast<int>(count.value->immediate * size_of(step.dtype)) : 0;
}

void Instructions::load(const Step& step, const Place& result, const std::array<Place, 4>& in) {
  const Xbyak::Xmm d = vector(result.number, step.bytes());
  const std::int64_t size = size_of(step.dtype);
  Xbyak::Address source = ptr[memory_for(step, in)];
  if (step.lanes == 1) {
    if (size >= 4) return size == 8 ? vmovsd(d, source) : vmovss(d, source);
    movzx(eax, (size == 2 ? word : byte)[source.getRegExp()]);
    return vmovd(d, eax);
  }
  if (const int bytes = fixed_bytes(step, in[2]); bytes > 0)
    return load_first(bytes, result.number, memory_for(step, in));
  if (in[2] && !has_avx512) {
    if (size >= 4) return vmaskmovps(d, vector(in[2].number, step.bytes()), source);
    lea(rdx, source);
    copy_first(step, in[2], rsp, rdx);
    source = ptr[rsp];
  }
  const Xbyak::Xmm target = in[2] && has_avx512 ? d | Xbyak::Opmask(in[2].number) | T_z : d;
  if (size < 4) return size == 2 ? vpmovzxwd(target, source) : vpmovzxbd(target, source);
  size == 8 ? vmovupd(target, source) : vmovups(target, source);
}

void Instructions::store(const Step& step, const std::array<Place, 4>& in) {
  const Xbyak::RegExp memory = memory_for(step, in);
  if (in[3].value->bank == Bank::general) return mov(ptr[memory], Xbyak::Reg64(in[3].number));
  const Xbyak::Xmm value = vector(in[3].number, step.bytes());
  const std::int64_t size = size_of(step.dtype);
  if (step.lanes == 1) {
    if (size >= 4) return size == 8 ? vmovsd(ptr[memory], value) : vmovss(ptr[memory], value);
    vmovd(eax, value);
    return size == 2 ? mov(ptr[memory], ax) : mov(ptr[memory], al);
  }
  if (const int bytes = fixed_bytes(step, in[2]); bytes > 0) return store_first(bytes, memory, in[3].number);
  const bool is_in_pieces = in[2] && !has_avx512;
  const Xbyak::Address target = is_in_pieces ? ptr[rsp]
                                : in[2]      ? ptr[memory] | Xbyak::Opmask(in[2].number)
                                             : ptr[memory];
  if (size >= 4) {
    size == 8 ? vmovupd(target, value) : vmovups(target, value);
  } else if (has_avx512) {
    size == 2 ? vpmovdw(target, value) : vpmovdb(target, value);
  } else {
    const Xbyak::Xmm spare(spare_vector);
    vextractf128(spare, Xbyak::Ymm(in[3].number), 1);
    vpackusdw(spare, Xbyak::Xmm(in[3].number), spare);
    if (size == 1) vpackuswb(spare, spare, spare);
    const std::int64_t bytes = step.lanes * size;
    bytes == 16 ? vmovups(target, spare) : bytes == 8 ? vmovsd(target, spare) : vmovss(target, spare);
  }
  if (!is_in_pieces) return;
  lea(rdx, ptr[memory]);
  copy_first(step, in[2], rdx, rsp);
}

}  // namespace symgrad::detail::loops::x86
#endif
