#include "cast.hpp"

#include "map_functions.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;
using loops::Traced;

// A float beyond an integer's range becomes the nearest integer, and NaN becomes 0, on every processor.
template <class To, class From>
To convert(From x) {
  if constexpr (std::same_as<From, To>) {
    return x;
  } else if constexpr (std::same_as<From, BFloat16> && std::same_as<To, bool>) {
    // A subnormal number counts as zero, as in float32. Clang would turn `!= 0` into a test of the bits.
    return !(__builtin_fabsf(static_cast<float>(x)) < std::numeric_limits<float>::min());
  } else if constexpr (!Number<From> && !std::same_as<To, double>) {
    return convert<To, float>(x);
  } else if constexpr (std::floating_point<From> && std::signed_integral<To>) {
    constexpr auto limit = -static_cast<From>(std::numeric_limits<To>::min());
    const From inside = x > -limit && x < limit ? x : 0;
    return x >= limit ? std::numeric_limits<To>::max() : x <= -limit ? std::numeric_limits<To>::min() : To(inside);
  } else if constexpr (std::floating_point<From> && std::same_as<To, std::uint8_t>) {
    return static_cast<To>(convert<std::int32_t>(x));
  } else {
    return static_cast<To>(x);
  }
}

// The step records the source's dtype, since the step that made the operand may have another, as after `from_bits`.
template <class To, class From>
Traced<To> converted(Traced<From> x) {
  return Traced<To>::of(
      loops::record(loops::Primitive::convert, Traced<To>::dtype, x.id, -1, -1, dtype_index(dtype_of<From>)));
}

template <class To, class From>
Traced<To> convert(Traced<From> x) {
  using In = Traced<From>;
  using Out = Traced<To>;
  if constexpr (std::same_as<From, bool>) {
    return select(x, Out(1), Out(0));
  } else if constexpr (std::same_as<To, bool>) {
    return x != In(0);
  } else if constexpr (std::same_as<To, std::uint8_t>) {
    return Out::of((convert<std::int32_t>(x) & Traced<std::int32_t>(0xFF)).id);
  } else if constexpr (std::floating_point<From> && std::signed_integral<To>) {
    // The instruction gives the least integer for all that is out of range.
    const auto is_number = x <= In(std::numeric_limits<From>::infinity());
    const Out whole = only_where(is_number, converted<To>(x));
    return select(x >= In(-static_cast<From>(std::numeric_limits<To>::min())), Out(std::numeric_limits<To>::max()),
                  whole);
  } else {
    return converted<To>(x);
  }
}

// A traced 16-bit float is its bits, in a lane of 32.
using Bits = Traced<std::uint32_t>;

// The difference between the exponent biases of float32 and float16, in place, and that between their fraction bits.
constexpr std::uint32_t exponent_offset = (127 - 15) << 23;
constexpr int extra_fraction = 23 - 10;

Traced<float> widened(Bits x, BFloat16 /*type*/) { return from_bits(x << 16); }

// A subnormal number is given a leading bit, which is then subtracted. Subtracting 0 makes a NaN quiet.
Traced<float> widened(Bits x, Float16 /*type*/) {
  const Bits magnitude = x & Bits(0x7FFF);
  const auto is_subnormal = magnitude < Bits(0x400);
  const Bits finite_offset = select(is_subnormal, Bits(exponent_offset + (1 << 23)), Bits(exponent_offset));
  const Bits offset = select(magnitude < Bits(0x7C00), finite_offset, Bits(2 * exponent_offset));
  const auto value = from_bits((magnitude << extra_fraction) + offset) - only_where(is_subnormal, Traced(0x1p-14F));
  return from_bits(to_bits(value) | ((x ^ magnitude) << 16));
}

// `x / 2^shift`, rounded to nearest, with ties to even.
Bits rounded(Bits x, int shift) {
  const Bits is_odd = (x >> shift) & Bits(1);
  return (x + Bits((1U << (shift - 1)) - 1) + is_odd) >> shift;
}

Bits narrowed(Traced<float> x, BFloat16 /*type*/) {
  return select(isnan(x), (to_bits(x) >> 16) | Bits(0x40), rounded(to_bits(x), 16));
}

// Adding 0.5, whose last bit is worth 2^-24, rounds to a subnormal float16.
Bits narrowed(Traced<float> x, Float16 /*type*/) {
  const Traced<float> magnitude = at_most(abs(x), Traced(0x1p16F));
  const Bits subnormal = to_bits(magnitude + Traced(0.5F)) - Bits(std::bit_cast<std::uint32_t>(0.5F));
  const Bits normal = rounded(to_bits(magnitude) - Bits(exponent_offset), extra_fraction);
  const Bits nan = ((to_bits(x) >> extra_fraction) & Bits(0x3FF)) | Bits(0x7E00);
  const Bits number = select(magnitude < Traced(0x1p-14F), subnormal, normal);
  return select(isnan(x), nan, number) | ((to_bits(x) >> 16) & Bits(0x8000));
}

// Whether going through float32 gives what one conversion would. It rounds a wider number twice.
template <class From>
constexpr bool is_exact_in_float32 = sizeof(From) < 4 || std::same_as<From, float>;

template <class From>
Traced<float> traced_as_float(int x) {
  if constexpr (std::same_as<From, float>) {
    return Traced<float>::of(x);
  } else if constexpr (Number<From>) {
    return convert<float>(Traced<From>::of(x));
  } else {
    return widened(Bits::of(x), From());
  }
}

// The result is always a new step, since the operand may be a carry, which changes in place.
template <class To, class From>
int traced_cast(int x) {
  if constexpr (!Number<To>) {
    return narrowed(traced_as_float<From>(x), To()).id;
  } else if constexpr (Number<From>) {
    return convert<To>(Traced<From>::of(x)).id;
  } else if constexpr (std::same_as<To, float>) {
    return traced_as_float<From>(x).id;
  } else {
    return convert<To>(traced_as_float<From>(x)).id;
  }
}

template <class From, class To>
struct Cast {
  using In = std::conditional_t<std::same_as<From, bool>, Bool, From>;
  using Out = std::conditional_t<std::same_as<To, bool>, Bool, To>;

  __attribute__((flatten)) static void loop(const MapInstruction& /*op*/, const MapSlot* slots, std::byte* results,
                                            std::int64_t count) {
    const MapSlot in = slots[0];
    Out* to = reinterpret_cast<Out*>(results);
    for (std::int64_t i = 0; i < count; i += map_lanes) {
      const In* from = in.at<In>(i);
      SYMGRAD_INDEPENDENT
      for (int lane = 0; lane < map_lanes; ++lane) to[i + lane] = convert<To>(from[lane]);
    }
  }
  static Word scalar(const MapInstruction& /*op*/, Word x, Word /*y*/, Word /*z*/) {
    return to_word<Out>(convert<To>(from_word<In>(x)));
  }
  static int trace(const MapInstruction& /*op*/, const int* in) { return traced_cast<To, From>(in[0]); }
};

MapInstruction cast_between(DType from, DType to) {
  return with_element(from, [&]<class From>(From) {
    return with_element(to, []<class To>(To) {
      MapInstruction cast = {"Cast", Cast<From, To>::loop, Cast<From, To>::scalar};
      // Instructions would take a subnormal bfloat16 for zero.
      constexpr bool loses_subnormals = std::same_as<From, BFloat16> && std::same_as<To, double>;
      if constexpr ((Number<To> || is_exact_in_float32<From>) && !loses_subnormals) cast.trace = Cast<From, To>::trace;
      return cast;
    });
  });
}

}  // namespace

template <>
const CastKernels& kernel_table<CastKernels, simd::isa>() {
  static constexpr CastKernels table = {cast_between};
  return table;
}

}  // namespace symgrad::detail
