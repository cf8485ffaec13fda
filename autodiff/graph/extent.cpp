#include "extent.hpp"

#include <atomic>
#include <cstdlib>
#include <utility>

#include "../tensor/hash.hpp"

namespace symgrad {
namespace {

// Far from any power of two, so that the products of round numbers do not come near a multiple of it.
constexpr std::uint64_t prime = 0x13C6EF372FE94F9D;
constexpr std::int64_t residue_bits = (std::int64_t{1} << 61) - 1;

// A residue this near to zero is a plain number: the symbols have cancelled.
constexpr std::uint64_t largest_plain = std::uint64_t{1} << 32;

std::uint64_t multiply(std::uint64_t a, std::uint64_t b) {
  __extension__ using Wide = unsigned __int128;
  return static_cast<std::uint64_t>(Wide{a} * b % prime);
}

std::uint64_t inverse(std::uint64_t a) {
  std::uint64_t result = 1;
  for (std::uint64_t power = prime - 2; power > 0; power >>= 1, a = multiply(a, a)) {
    if ((power & 1) != 0) result = multiply(result, a);
  }
  return result;
}

// Overflow saturates, and is refused where the shape gets its memory.
std::int64_t combine_known(char operation, std::int64_t a, std::int64_t b) {
  constexpr std::int64_t huge = std::numeric_limits<std::int64_t>::max();
  std::int64_t result = 0;
  switch (operation) {
    case '+':
      return __builtin_add_overflow(a, b, &result) ? huge : result;
    case '-':
      return __builtin_sub_overflow(a, b, &result) ? huge : result;
    case '*':
      return __builtin_mul_overflow(a, b, &result) ? huge : result;
    case '<':
      return std::min(a, b);
    case '>':
      return std::max(a, b);
    case 'b':
      return a == 1 ? b : a;
    default:
      return b == 0 ? 0 : a / b - static_cast<std::int64_t>(a % b != 0 && (a < 0) != (b < 0));
  }
}

}  // namespace

Extent Extent::symbol(bool never_one) {
  static std::atomic<std::uint64_t> issued = 0;
  return from_residue(detail::mix(++issued) % (prime - 4 * largest_plain) + 2 * largest_plain, never_one);
}

Extent Extent::from_residue(std::uint64_t residue, bool never_one) {
  if (residue <= largest_plain) return {static_cast<std::int64_t>(residue)};
  if (residue >= prime - largest_plain) return {-static_cast<std::int64_t>(prime - residue)};
  Extent extent;
  extent.bits_ = std::numeric_limits<std::int64_t>::min() + static_cast<std::int64_t>(residue);
  if (never_one) extent.bits_ |= never_one_bit;
  return extent;
}

std::uint64_t Extent::residue() const {
  constexpr auto modulus = static_cast<std::int64_t>(prime);
  return is_known() ? (bits_ % modulus + modulus) % modulus : bits_ & residue_bits;
}

Extent Extent::combine(char operation, Extent a, Extent b) {
  if (a.is_known() && b.is_known()) return combine_known(operation, a.bits_, b.bits_);
  if (a.is_opaque() || b.is_opaque()) return opaque();
  const std::uint64_t x = a.residue();
  const std::uint64_t y = b.residue();
  const bool divides = operation == '/' || operation == 'f';
  const auto hashed = [&](std::uint64_t first, std::uint64_t second) {
    const bool is_ordered = divides || operation == '-';
    const std::uint64_t operands =
        is_ordered ? detail::mix(detail::mix(first) + second) : detail::mix(first) + detail::mix(second);
    return from_residue(detail::mix(operands + operation) % (prime - 4 * largest_plain) + 2 * largest_plain, false);
  };
  // The residue of a huge number could be mistaken for that of a small one.
  const auto is_huge = [](Extent e) { return e.is_known() && std::cmp_greater(std::abs(e.bits_), largest_plain); };
  if (is_huge(a) || is_huge(b)) return hashed(a.is_known() ? a.bits_ : x, b.is_known() ? b.bits_ : y);
  if (y == (operation == '+' || operation == '-' ? 0 : 1) && operation != '<' && operation != '>') return a;
  if (operation == '+') return from_residue((x + y) % prime, false);
  if (operation == '-') return from_residue((x + prime - y) % prime, false);
  const auto is_no_unit = [](Extent factor) { return !factor.may_be_one() && !(factor == -1); };
  if (operation == '*') return from_residue(multiply(x, y), is_no_unit(a) || is_no_unit(b));
  if (operation == '/') return from_residue(multiply(x, inverse(y)), false);
  return x == y && !divides ? a : hashed(x, y);
}

Extents to_extents(const Shape& shape) {
  Extents extents;
  for (const std::int64_t extent : shape) extents.push_back(extent == any ? Extent::symbol() : extent);
  return extents;
}

Shape to_shape(const Extents& extents) {
  detail::Dims dims;
  for (const Extent extent : extents) dims.push_back(extent.value());
  return Shape::of(dims);
}

Extent product(const Extents& extents, int first) {
  Extent result = 1;
  for (int axis = first; axis < extents.size(); ++axis) result = result * extents[axis];
  return result;
}

std::string to_string(const Extents& extents) { return to_string(to_shape(extents)); }

std::string to_string(Extent extent) { return extent.is_known() ? std::to_string(extent.value()) : "?"; }

}  // namespace symgrad
