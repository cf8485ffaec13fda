#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace symgrad {

/// A 16-bit float, as it is stored: a sign, an exponent, and so many bits of fraction. Arithmetic on it is that of
/// `float`. The conversions work on the bits, so they do not depend on the floating-point mode.
template <int FractionBits>
class ShortFloat {
 public:
  /// As for a float, `ShortFloat x{}` is zero and `ShortFloat x` is uninitialized.
  ShortFloat() = default;

  /// The nearest value, or of two the even one. A number beyond the range gives an infinity.
  template <class T>
    requires std::is_arithmetic_v<T>
  constexpr explicit ShortFloat(T number) : bits(rounded(without_double_rounding(number))) {}

  /// The value with that representation.
  static constexpr ShortFloat from_bits(std::uint16_t bits) { return std::bit_cast<ShortFloat>(bits); }

  ///@{
  /// Both are exact.
  constexpr operator float() const { return widened<float>(); }
  constexpr explicit operator double() const { return widened<double>(); }
  ///@}

  /// Its representation.
  std::uint16_t bits;

 private:
  static constexpr int bias = (1 << (14 - FractionBits)) - 1;
  static constexpr unsigned fraction_mask = (1U << FractionBits) - 1;
  static constexpr unsigned infinity = 0x7FFFU & ~fraction_mask;
  static constexpr unsigned quiet_bit = 1U << (FractionBits - 1);

  template <class Wide>
  struct Format {
    using Bits = std::conditional_t<sizeof(Wide) == 4, std::uint32_t, std::uint64_t>;
    static constexpr int fraction_bits = std::numeric_limits<Wide>::digits - 1;
    static constexpr int bias = std::numeric_limits<Wide>::max_exponent - 1;
    static constexpr int extra_bits = 8 * sizeof(Wide) - 16;
    static constexpr Bits infinity = std::bit_cast<Bits>(std::numeric_limits<Wide>::infinity());
  };

  // An integer that a double cannot hold is rounded to odd, which keeps it off the ties of the second rounding.
  template <class T>
  static constexpr auto without_double_rounding(T number) {
    if constexpr (std::same_as<T, float>) {
      return number;
    } else if constexpr (std::integral<T> && sizeof(T) == 8) {
      constexpr T dropped = (1 << 11) - 1;
      const bool is_exact = number / (T{1} << 53) == 0 || (number & dropped) == 0;
      return static_cast<double>(is_exact ? number : (number & ~dropped) | (dropped + 1));
    } else {
      return static_cast<double>(number);
    }
  }

  template <class Wide>
  static constexpr std::uint16_t rounded(Wide number) {
    using From = Format<Wide>;
    using Bits = typename From::Bits;
    constexpr Bits one = Bits{1} << From::fraction_bits;
    const Bits sign = (std::bit_cast<Bits>(number) >> From::extra_bits) & 0x8000U;
    const Bits magnitude = std::bit_cast<Bits>(number) & (From::infinity | (one - 1));
    const Bits nan = infinity | quiet_bit | ((magnitude >> (From::fraction_bits - FractionBits)) & fraction_mask);

    const Bits significand = magnitude < one ? magnitude : one | (magnitude & (one - 1));
    const int exponent = std::max(static_cast<int>(magnitude >> From::fraction_bits), 1) - From::bias + bias;
    const int shift = From::fraction_bits - FractionBits + std::clamp(1 - exponent, 0, FractionBits + 2);
    const Bits kept = (significand + (Bits{1} << (shift - 1)) - 1 + ((significand >> shift) & 1)) >> shift;
    // The leading bit of `kept` adds the 1 that the exponent lacks here, and a carry out of the fraction adds another.
    const Bits result = (static_cast<Bits>(std::max(exponent - 1, 0)) << FractionBits) + kept;
    return static_cast<std::uint16_t>(sign | (magnitude > From::infinity ? nan : std::min<Bits>(result, infinity)));
  }

  template <class Wide>
  constexpr Wide widened() const {
    using To = Format<Wide>;
    using Bits = typename To::Bits;
    if constexpr (To::bias == bias) {
      return std::bit_cast<Wide>(Bits{bits} << To::extra_bits);
    } else {
      constexpr int shift = To::fraction_bits - FractionBits;
      constexpr auto unit = std::bit_cast<Wide>(Bits{To::bias + 1 - bias - FractionBits} << To::fraction_bits);
      const unsigned magnitude = bits & 0x7FFFU;
      Bits result = (Bits{magnitude} << shift) + (Bits{To::bias - bias} << To::fraction_bits);
      if (magnitude <= fraction_mask) result = std::bit_cast<Bits>(static_cast<Wide>(magnitude) * unit);
      if (magnitude >= infinity) result |= To::infinity | (magnitude > infinity ? Bits{quiet_bit} << shift : 0);
      return std::bit_cast<Wide>(result | Bits{bits & 0x8000U} << To::extra_bits);
    }
  }
};

/// An element of a float16 tensor: IEEE's half precision, with 3 decimal digits and values up to 65,504.
using Float16 = ShortFloat<10>;
/// An element of a bfloat16 tensor: the upper half of a float, with its range and 2 decimal digits.
using BFloat16 = ShortFloat<7>;

}  // namespace symgrad
