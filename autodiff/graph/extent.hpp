#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "../tensor/shape.hpp"

namespace symgrad {

/// An integer that a shape rule works with: known, or a symbol for one that is settled at the run.
///
/// A symbol is a pseudo-random residue modulo a prime of 61 bits, and arithmetic is done in that field. So expressions
/// that are equal as polynomials, such as `(batch * 64) / 8` and `batch * 8`, compare equal without any algebra.
class Extent {
 public:
  /// A known number.
  constexpr Extent(std::int64_t known = 0) : bits_(known < lowest_known ? opaque_bits : known) {}

  /// A symbol that equals no other. If `never_one`, broadcasting may assume that it is not 1.
  static Extent symbol(bool never_one = false);
  /// \private
  /// An element of a small integer tensor that only running the graph can tell. Shapes never hold one.
  static constexpr Extent opaque() { return {opaque_bits}; }

  /// False for a symbol.
  bool is_known() const { return bits_ >= lowest_known; }
  /// \private
  bool is_opaque() const { return bits_ == opaque_bits; }
  /// \private
  bool may_be_one() const { return is_known() ? bits_ == 1 : is_opaque() || (bits_ & never_one_bit) == 0; }
  /// The value if it is known, and otherwise `any`.
  std::int64_t value() const { return is_known() ? bits_ : any; }

  /// True if the two are certainly equal.
  friend bool operator==(Extent a, Extent b) {
    return a.is_known() || b.is_known() ? a.bits_ == b.bits_ : a.residue() == b.residue();
  }
  /// True if both are known and `a` is the smaller.
  friend bool known_less(Extent a, Extent b) { return a.is_known() && b.is_known() && a.bits_ < b.bits_; }

  ///@{
  /// The result is known if both operands are.
  friend Extent operator+(Extent a, Extent b) { return combine('+', a, b); }
  friend Extent operator-(Extent a, Extent b) { return combine('-', a, b); }
  friend Extent operator*(Extent a, Extent b) { return combine('*', a, b); }
  ///@}
  /// For a division that leaves no remainder. Dividing by zero gives zero.
  friend Extent exact_div(Extent a, Extent b) { return combine('/', a, b); }
  /// Rounds down. Dividing by zero gives zero.
  friend Extent floor_div(Extent a, Extent b) { return combine('f', a, b); }
  ///@{
  /// The smaller or the larger. The result is known if both operands are.
  friend Extent min(Extent a, Extent b) { return combine('<', a, b); }
  friend Extent max(Extent a, Extent b) { return combine('>', a, b); }
  ///@}
  /// \private
  /// The result of broadcasting two symbols, each of which may be 1.
  friend Extent either(Extent a, Extent b) { return combine('b', a, b); }

 private:
  static constexpr std::int64_t lowest_known = -(std::int64_t{1} << 62);
  static constexpr std::int64_t opaque_bits = lowest_known - 1;
  static constexpr std::int64_t never_one_bit = std::int64_t{1} << 61;

  static Extent from_residue(std::uint64_t residue, bool never_one);
  static Extent combine(char operation, Extent a, Extent b);
  std::uint64_t residue() const;

  std::int64_t bits_;
};

/// A shape whose extents may be symbols. It has `size`, `[]`, `begin`, `end`, `push_back` and `==`, as a vector does.
using Extents = detail::InlineVector<Extent, detail::max_internal_rank>;

/// Gives each `any` a new symbol.
Extents to_extents(const Shape& shape);
/// Turns each symbol into `any`.
Shape to_shape(const Extents& extents);
/// The product of the extents from axis `first` on.
Extent product(const Extents& extents, int first = 0);
/// "[?, 64]".
std::string to_string(const Extents& extents);
/// The number, or "?" for a symbol.
std::string to_string(Extent extent);

namespace detail {

/// What is known about a value before it is computed.
struct ValueType {
  /// Shapes, axes and paddings are int32 or int64 tensors of up to this many elements.
  static constexpr int most_values = 64;

  DType dtype = DType::float32;
  Extents shape = {};
  std::vector<Extent> values = {};  // The elements of such a tensor, or empty if nothing is known about them.
};

}  // namespace detail
}  // namespace symgrad
