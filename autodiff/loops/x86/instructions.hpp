// The x86 instructions for the steps that compute, load and store. assembler.cpp has those for control.
#pragma once

#include <xbyak/xbyak.h>

#include "registers.hpp"

namespace symgrad::detail::loops::x86 {

/// While a kernel runs, rbx points into its frame, rbp at its arguments and r15 at its constants. Any step may change
/// rax, rdx, the last vector register and the first bytes of the stack.
class Instructions : public Xbyak::CodeGenerator {
 public:
  static constexpr int frame_bias = 128;  // More of the frame is then within reach of a one-byte offset.
  static constexpr int spare_stack_bytes = 128;

  Instructions(std::span<std::byte> buffer, bool has_avx512)
      : CodeGenerator(buffer.size(), buffer.data()), has_avx512(has_avx512), spare_vector(has_avx512 ? 31 : 15) {}

  void compute(const Step& step, const Place& result, const std::array<Place, 4>& in);
  void copy(const Place& to, const Place& from);

 protected:
  /// A register or an address, whichever a place is.
  struct Either {
    Xbyak::Reg reg;
    Xbyak::Address address;
    bool is_register;

    operator const Xbyak::Operand&() const { return is_register ? static_cast<const Xbyak::Operand&>(reg) : address; }
  };

  static Xbyak::Xmm vector(int number, int bytes);
  Xbyak::Address address_of(const Place& place) const;
  Either as_vector(const Place& place, int bytes) const;
  Either as_general(const Place& place) const;

  const bool has_avx512;
  const int spare_vector;

 private:
  void on_indices(const Step& step, const Place& result, const std::array<Place, 4>& in);
  void on_masks(const Step& step, const Place& result, const std::array<Place, 4>& in);
  void on_vectors(const Step& step, const Place& result, const std::array<Place, 4>& in);
  void compare(const Step& step, const Place& result, const std::array<Place, 4>& in);
  void multiply_add(const Step& step, const Place& result, const std::array<Place, 4>& in);
  void convert(const Step& step, const Place& result, const Place& operand);
  void convert_each_lane(const Step& step, const Place& result, const Place& operand);
  void upper_half(const Step& step, const Place& result, const Place& operand);
  void first_lanes(const Step& step, const Place& result, const Place& count);

  static Xbyak::RegExp memory_for(const Step& step, const std::array<Place, 4>& in);
  void load(const Step& step, const Place& result, const std::array<Place, 4>& in);
  void store(const Step& step, const std::array<Place, 4>& in);
  /// The bytes of a partial vector that AVX2 moves in fixed pieces of 4 to 16 bytes, or else 0.
  int fixed_bytes(const Step& step, const Place& count) const;
  void load_first(int bytes, int number, const Xbyak::RegExp& from);
  void store_first(int bytes, const Xbyak::RegExp& to, int number);
  void copy_first(const Step& step, const Place& count, const Xbyak::RegExp& to, const Xbyak::RegExp& from);
  void copy_bytes(int bytes, const Xbyak::RegExp& to, const Xbyak::RegExp& from);
};

}  // namespace symgrad::detail::loops::x86
