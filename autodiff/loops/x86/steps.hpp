// A kernel as the emitter sees it: primitives on registers of a fixed width, still in SSA.
#pragma once

#include <optional>
#include <vector>

#include "../kernel.hpp"
#include "../trace.hpp"

namespace symgrad::detail::loops::x86 {

/// The registers that a value needs. Without AVX-512, a mask is a vector of all-ones or zero integers.
enum class Bank : std::uint8_t { general, vector, mask, none };

/// The dtype in which a register holds elements. Narrower ones take the low bits of a 32-bit lane.
constexpr DType held_dtype(DType dtype) { return size_of(dtype) < 4 && dtype != DType::boolean ? DType::int32 : dtype; }

/// The operands are called a, b, c and d.
enum class Action : std::uint8_t {
  primitive,  // `Step::primitive`. With AVX-512, a product or quotient is zero outside the mask c, if there is one.
  greater,    // A mask of a > b, for integers.
  multiply_halves,  // The products of the low 32 bits of 64-bit lanes.
  argument,
  copy,
  to_index,
  from_index,
  splat,        // Lane 0 of a in every lane.
  upper_half,   // The upper half of the lanes of a.
  first_lanes,  // A mask of the first a lanes.
  load,         // From a + `immediate`, plus b elements. Only the lanes of c, a mask or a count, if there is one.
  store,        // d to the place that a, b and c give, as for a load.
  carry,        // Starts as a.
  loop,         // While the carry a is below b, adding `immediate` to it each time.
  leave_unless,
  next,
  end,  // With the operands of its loop.
  check,
  call_host,
  call_map  // The map that is instruction `immediate` of the kernel, on the scalars a, b and c.
};

struct Step {
  Action action = Action::primitive;
  Primitive primitive = Primitive::constant;
  Bank bank = Bank::none;
  std::uint8_t lanes = 1;
  DType dtype = DType::int64;  // Narrow only for loads and stores. For a comparison, that of the operands.
  std::array<int, 4> in = {-1, -1, -1, -1};
  std::int64_t immediate = 0;

  bool is(Primitive wanted) const { return action == Action::primitive && primitive == wanted; }
  /// The width of its register.
  int bytes() const { return std::max(16, lanes * (size_of(dtype) == 8 ? 8 : 4)); }
};

struct Steps {
  std::vector<Step> by_value;
  std::vector<int> order;  // Without constants and arguments, which are in memory from the start.
};

/// Traces the ops, and expands each `lanes` into a loop over whole vectors and a masked remainder. Empty if one of
/// those holds an op without a trace, which the interpreter's loops run faster.
std::optional<Steps> select_steps(const Kernel& kernel, bool has_avx512);

}  // namespace symgrad::detail::loops::x86
