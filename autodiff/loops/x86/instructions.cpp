#ifdef __x86_64__
#include "instructions.hpp"

namespace symgrad::detail::loops::x86 {
namespace {

using Xbyak::Opmask;
using Xbyak::Reg64;
using Xbyak::Xmm;
using Xbyak::Ymm;

bool is_wide(const Step& step) { return size_of(step.dtype) == 8; }

}  // namespace

// Picks the form of an instruction for the dtype of `step`: by size, or for floats also by whether it is a scalar.
#define SYMGRAD_BY_SIZE(narrow, wide, ...) (is_wide(step) ? wide(__VA_ARGS__) : narrow(__VA_ARGS__))
#define SYMGRAD_ON_FLOATS(name, ...)                                  \
  (step.lanes == 1 ? SYMGRAD_BY_SIZE(name##ss, name##sd, __VA_ARGS__) \
                   : SYMGRAD_BY_SIZE(name##ps, name##pd, __VA_ARGS__))

Xmm Instructions::vector(int number, int bytes) {
  return Xmm(number,
             bytes == 64   ? Xbyak::Operand::ZMM
             : bytes == 32 ? Xbyak::Operand::YMM
                           : Xbyak::Operand::XMM,
             8 * bytes);
}

Xbyak::Address Instructions::address_of(const Place& place) const {
  if (place.kind == Place::Kind::frame) return ptr[rbx + (place.number - frame_bias)];
  return ptr[(place.kind == Place::Kind::argument ? rbp : r15) + place.number];
}

Instructions::Either Instructions::as_vector(const Place& place, int bytes) const {
  return place.is_register() ? Either{vector(place.number, bytes), ptr[rax], true}
                             : Either{{}, address_of(place), false};
}

Instructions::Either Instructions::as_general(const Place& place) const {
  return place.is_register() ? Either{Reg64(place.number), ptr[rax], true} : Either{{}, address_of(place), false};
}

void Instructions::copy(const Place& to, const Place& from) {
  const Step& value = *to.value;
  if (to.kind == from.kind && to.number == from.number) return;
  if (!to.is_register() && !from.is_register()) {
    const bool is_vector = value.bank == Bank::vector && value.lanes > 1;
    return copy_bytes(is_vector ? value.bytes() : 8, address_of(to).getRegExp(), address_of(from).getRegExp());
  }
  if (value.bank == Bank::general) return mov(as_general(to), as_general(from));
  if (value.bank == Bank::mask) {
    if (!to.is_register()) return kmovw(address_of(to), Opmask(from.number));
    return from.is_register() ? kmovw(Opmask(to.number), Opmask(from.number))
                              : kmovw(Opmask(to.number), address_of(from));
  }
  if (!to.is_register()) {
    const Xmm held = vector(from.number, value.bytes());
    return value.lanes == 1 ? vmovsd(address_of(to), held) : vmovups(address_of(to), held);
  }
  const Xmm target = vector(to.number, value.bytes());
  value.lanes == 1 && !from.is_register() ? vmovsd(target, address_of(from))
                                          : vmovups(target, as_vector(from, value.bytes()));
}

void Instructions::on_indices(const Step& step, const Place& result, const std::array<Place, 4>& in) {
  const bool overwrites_second = in[1].is_register() && in[1].number == result.number;
  const Reg64 target = overwrites_second ? rax : Reg64(result.number);
  const Either second = as_general(in[1]);
  if (!in[0].is_register() || in[0].number != target.getIdx()) mov(target, as_general(in[0]));
  if (step.is(Primitive::add)) add(target, second);
  if (step.is(Primitive::subtract)) sub(target, second);
  if (step.is(Primitive::multiply)) imul(target, second);
  if (step.is(Primitive::bit_and)) and_(target, second);
  if (step.is(Primitive::shift_right)) shr(target, static_cast<int>(in[1].value->immediate));
  if (step.is(Primitive::smaller)) {
    cmp(target, second);
    cmovg(target, second);
  }
  if (overwrites_second) mov(Reg64(result.number), rax);
}

void Instructions::on_masks(const Step& step, const Place& result, const std::array<Place, 4>& in) {
  const Opmask d(result.number);
  if (step.is(Primitive::bit_and)) kandw(d, Opmask(in[0].number), Opmask(in[1].number));
  if (step.is(Primitive::bit_or)) korw(d, Opmask(in[0].number), Opmask(in[1].number));
  if (step.is(Primitive::bit_xor)) kxorw(d, Opmask(in[0].number), Opmask(in[1].number));
}

void Instructions::compare(const Step& step, const Place& result, const std::array<Place, 4>& in) {
  const Xmm a = vector(in[0].number, step.bytes());
  const Either b = as_vector(in[1], step.bytes());
  // The predicates of vcmpps: EQ_OQ, LT_OS, LE_OS and NEQ_UQ.
  const std::uint8_t predicate = step.is(Primitive::equal)        ? 0
                                 : step.is(Primitive::less)       ? 1
                                 : step.is(Primitive::less_equal) ? 2
                                                                  : 4;
  const auto compare_into = [&](const auto& d) {
    if (is_float(step.dtype)) return SYMGRAD_ON_FLOATS(vcmp, d, a, b, predicate);
    if (step.action == Action::greater) return SYMGRAD_BY_SIZE(vpcmpgtd, vpcmpgtq, d, a, b);
    return SYMGRAD_BY_SIZE(vpcmpeqd, vpcmpeqq, d, a, b);
  };
  has_avx512 ? compare_into(Opmask(result.number)) : compare_into(vector(result.number, step.bytes()));
}

// The instruction overwrites one of its operands.
void Instructions::multiply_add(const Step& step, const Place& result, const std::array<Place, 4>& in) {
  const auto is_result = [&](int i) { return in[i].is_register() && in[i].number == result.number; };
  const Xmm d = vector(result.number, step.bytes());
  const Xmm a = vector(in[0].number, step.bytes());
  const Either b = as_vector(in[1], step.bytes());
  const Either c = as_vector(in[2], step.bytes());
  if (is_result(0) && !is_result(2)) {
    if (in[1].is_register()) return SYMGRAD_ON_FLOATS(vfmadd213, d, vector(in[1].number, step.bytes()), c);
    if (in[2].is_register()) return SYMGRAD_ON_FLOATS(vfmadd132, d, vector(in[2].number, step.bytes()), b);
    copy({Place::Kind::reg, spare_vector, &step}, in[1]);
    return SYMGRAD_ON_FLOATS(vfmadd213, d, vector(spare_vector, step.bytes()), c);
  }
  if (is_result(1) && !is_result(2)) return SYMGRAD_ON_FLOATS(vfmadd213, d, a, c);
  copy(result, in[2]);
  SYMGRAD_ON_FLOATS(vfmadd231, d, a, b);
}

// AVX2 converts between floats and int64 only one number at a time.
void Instructions::convert_each_lane(const Step& step, const Place& result, const Place& operand) {
  const Step& from = *operand.value;
  const Xmm spare(spare_vector);
  const Xbyak::RegExp results = rsp + spare_stack_bytes / 2;
  vmovups(ptr[rsp], vector(operand.number, from.bytes()));
  for (int lane = 0; lane < step.lanes; ++lane) {
    const Xbyak::RegExp source = rsp + lane * size_of(from.dtype);
    const Xbyak::Address target = ptr[results + lane * size_of(step.dtype)];
    if (is_float(step.dtype)) {
      vxorps(spare, spare, spare);
      SYMGRAD_BY_SIZE(vcvtsi2ss, vcvtsi2sd, spare, spare, qword[source]);
      SYMGRAD_BY_SIZE(vmovss, vmovsd, target, spare);
    } else {
      is_wide(from) ? vcvttsd2si(rax, ptr[source]) : vcvttss2si(rax, ptr[source]);
      mov(target, rax);
    }
  }
  const Xmm d = vector(result.number, step.bytes());
  step.lanes == 1 ? SYMGRAD_BY_SIZE(vmovss, vmovsd, d, ptr[results]) : vmovups(d, ptr[results]);
}

void Instructions::convert(const Step& step, const Place& result, const Place& operand) {
  const auto from = static_cast<DType>(step.immediate);
  const Xmm d = vector(result.number, step.bytes());
  const Xmm a = vector(operand.number, std::max<int>(16, step.lanes * static_cast<int>(size_of(from))));
  const bool was_wide = size_of(from) == 8;
  if (is_float(from) && is_float(step.dtype)) return was_wide ? vcvtpd2ps(d, a) : vcvtps2pd(d, a);
  if (from == DType::int32) return is_float(step.dtype) ? SYMGRAD_BY_SIZE(vcvtdq2ps, vcvtdq2pd, d, a) : vpmovsxdq(d, a);
  if (is_float(from) && step.dtype == DType::int32) return was_wide ? vcvttpd2dq(d, a) : vcvttps2dq(d, a);
  if (step.dtype == DType::int32) {
    if (has_avx512) return vpmovqd(d, a);
    if (step.lanes == 1) return vmovaps(d, a);
    vextractf128(Xmm(spare_vector), Ymm(operand.number), 1);
    return vshufps(d, Xmm(operand.number), Xmm(spare_vector), 0x88);
  }
  if (!has_avx512) return convert_each_lane(step, result, operand);
  if (is_float(from)) return was_wide ? vcvttpd2qq(d, a) : vcvttps2qq(d, a);
  SYMGRAD_BY_SIZE(vcvtqq2ps, vcvtqq2pd, d, a);
}

void Instructions::on_vectors(const Step& step, const Place& result, const std::array<Place, 4>& in) {
  const Xmm d = vector(result.number, step.bytes());
  const Xmm a = vector(in[0].number, step.bytes());
  const Either b = as_vector(in[1] ? in[1] : in[0], step.bytes());
  const auto masked = [&] { return in[2] ? d | Opmask(in[2].number) | T_z : d; };
  const bool on_floats = is_float(step.dtype);
  const auto bits = static_cast<std::uint8_t>(step.immediate);
  switch (step.primitive) {
    case Primitive::add:
      return on_floats ? SYMGRAD_ON_FLOATS(vadd, d, a, b) : SYMGRAD_BY_SIZE(vpaddd, vpaddq, d, a, b);
    case Primitive::subtract:
      return on_floats ? SYMGRAD_ON_FLOATS(vsub, d, a, b) : SYMGRAD_BY_SIZE(vpsubd, vpsubq, d, a, b);
    case Primitive::multiply:
      return on_floats ? SYMGRAD_ON_FLOATS(vmul, masked(), a, b) : SYMGRAD_BY_SIZE(vpmulld, vpmullq, d, a, b);
    case Primitive::divide:
      return SYMGRAD_ON_FLOATS(vdiv, masked(), a, b);
    case Primitive::multiply_add:
      return multiply_add(step, result, in);
    case Primitive::square_root:
      return step.lanes == 1 ? SYMGRAD_BY_SIZE(vsqrtss, vsqrtsd, d, a, a) : SYMGRAD_BY_SIZE(vsqrtps, vsqrtpd, d, a);
    case Primitive::larger:
      return SYMGRAD_ON_FLOATS(vmax, d, a, b);
    case Primitive::smaller:
      return SYMGRAD_ON_FLOATS(vmin, d, a, b);
    case Primitive::scale:
      return SYMGRAD_ON_FLOATS(vscalef, d, a, b);
    case Primitive::bit_and:
      return vandps(d, a, b);
    case Primitive::bit_or:
      return vorps(d, a, b);
    case Primitive::bit_xor:
      return vxorps(d, a, b);
    case Primitive::shift_left:
      return SYMGRAD_BY_SIZE(vpslld, vpsllq, d, a, bits);
    case Primitive::shift_right:
      return SYMGRAD_BY_SIZE(vpsrld, vpsrlq, d, a, bits);
    case Primitive::less:
    case Primitive::less_equal:
    case Primitive::equal:
    case Primitive::not_equal:
      return compare(step, result, in);
    case Primitive::select: {
      const Xmm otherwise = vector(in[2].number, step.bytes());
      if (!has_avx512) return vblendvps(d, otherwise, b, a);
      return SYMGRAD_BY_SIZE(vblendmps, vblendmpd, d | Opmask(in[0].number), otherwise, b);
    }
    case Primitive::keep_where:
      return SYMGRAD_BY_SIZE(vmovups, vmovupd, d | Opmask(in[0].number) | T_z, b);
    case Primitive::convert:
      return convert(step, result, in[0]);
    case Primitive::constant:  // It is in the constant pool.
    case Primitive::patch:     // It is a branch.
      break;
  }
}

void Instructions::upper_half(const Step& step, const Place& result, const Place& operand) {
  const std::int64_t bytes = step.lanes * size_of(step.dtype);
  const Xmm d(result.number);
  if (bytes == 32) return vextractf64x4(Ymm(result.number), Xbyak::Zmm(operand.number), 1);
  if (bytes == 16)
    return has_avx512 ? vextractf32x4(d, Ymm(operand.number), 1) : vextractf128(d, Ymm(operand.number), 1);
  bytes == 8 ? vunpckhpd(d, Xmm(operand.number), Xmm(operand.number)) : vmovshdup(d, Xmm(operand.number));
}

void Instructions::first_lanes(const Step& step, const Place& result, const Place& count) {
  static constexpr std::int64_t ones_then_zeros[8] = {-1, -1, -1, -1};
  if (has_avx512 && count.kind == Place::Kind::constant) {
    mov(eax, (1U << count.value->immediate) - 1);
    return kmovw(Opmask(result.number), eax);
  }
  mov(rdx, as_general(count));
  if (has_avx512) {
    mov(eax, -1);
    bzhi(eax, eax, edx);
    return kmovw(Opmask(result.number), eax);
  }
  mov(rax, reinterpret_cast<std::uintptr_t>(ones_then_zeros + 4));
  neg(rdx);
  vmovups(Ymm(result.number), ptr[rax + rdx * static_cast<int>(size_of(step.dtype))]);
}

void Instructions::compute(const Step& step, const Place& result, const std::array<Place, 4>& in) {
  const bool joins_masks = step.bank == Bank::mask && in[0].value->bank == Bank::mask;
  switch (step.action) {
    case Action::primitive:
      if (step.bank == Bank::general) return on_indices(step, result, in);
      return joins_masks ? on_masks(step, result, in) : on_vectors(step, result, in);
    case Action::greater:
      return compare(step, result, in);
    case Action::multiply_halves:
      return vpmuludq(vector(result.number, step.bytes()), vector(in[0].number, step.bytes()),
                      as_vector(in[1], step.bytes()));
    case Action::to_index:
      if (is_wide(*in[0].value)) return vmovq(Reg64(result.number), Xmm(in[0].number));
      vmovd(eax, Xmm(in[0].number));
      return movsxd(Reg64(result.number), eax);
    case Action::from_index:
      return in[0].is_register() ? vmovq(Xmm(result.number), Reg64(in[0].number))
                                 : vmovq(Xmm(result.number), address_of(in[0]));
    case Action::splat:
      if (!is_wide(step)) return vbroadcastss(vector(result.number, step.bytes()), as_vector(in[0], 16));
      return vpbroadcastq(vector(result.number, step.bytes()), as_vector(in[0], 16));
    case Action::upper_half:
      return upper_half(step, result, in[0]);
    case Action::first_lanes:
      return first_lanes(step, result, in[0]);
    case Action::load:
      return load(step, result, in);
    case Action::store:
      return store(step, in);
    default:
      return copy(result, in[0]);
  }
}

#undef SYMGRAD_ON_FLOATS
#undef SYMGRAD_BY_SIZE

}  // namespace symgrad::detail::loops::x86
#endif
