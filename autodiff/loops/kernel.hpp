// The loop IR: typed SSA in nested loops. docs/architecture.md has a printed example.
#pragma once

#include <array>
#include <span>
#include <string>

#include "../cpu/map_instruction.hpp"
#include "../cpu/reduce.hpp"

namespace symgrad::detail::loops {

/// A value, by the number of the instruction that makes it.
using Ref = std::int32_t;
inline constexpr Ref none = -1;

enum class Kind : std::uint8_t {
  index,   // A 64-bit count, offset or address.
  scalar,  // One element.
  vector   // One element for each iteration of the enclosing `lanes`.
};

/// The operands are called a, b and c.
enum class Opcode : std::uint8_t {
  argument,      // Word `immediate` of the call.
  constant,      // The bits in `immediate`.
  add,           // a + b, for indices.
  multiply,      // a b, for indices.
  shift_right,   // a / 2^`immediate`, for an index that is not negative.
  to_index,      // An integer or bool scalar as an index.
  from_index,    // An index as an int64 scalar.
  copy,          // a, as it is now.
  map,           // Op `immediate` of the kernel, on up to three operands. Scalars among vectors are broadcast.
  load,          // From address a + `immediate`. A vector's elements are contiguous.
  store,         // b to address a + `immediate`.
  fold,          // a, reduced by the Reducer `immediate`. A scalar for use after the `lanes` has ended.
  carry,         // Starts as a, and is changed by `next`. It comes just before its loop, and outlives it.
  loop,          // Repeats a times up to its `end`, at `immediate`. Its value counts the finished iterations.
  lanes,         // Runs up to its `end` on a independent elements. It holds no loop, and has its widest dtype.
  leave_unless,  // Leaves the innermost loop, b, if the index a is 0.
  next,          // Sets the carry a to b, which is no carry. These come last in their loop.
  end,           // Ends the loop a.
  check,         // Stops the kernel with failure `immediate` unless 0 <= a < b.
  call           // Runs the host's function `immediate`, which may read and write any memory.
};

struct Instruction {
  Opcode opcode;
  Kind kind = Kind::index;  // For a store, that of the access.
  DType dtype = DType::int64;
  std::array<Ref, 3> in = {none, none, none};
  std::int64_t immediate = 0;

  bool operator==(const Instruction&) const = default;
};

/// A view of a kernel. A value can be used from its instruction up to the end of the loop that holds that.
///
/// Inside `lanes`, an access to memory that the body has stored to must have the same operand and offset as that store.
struct Kernel {
  std::span<const Instruction> instructions;
  std::span<const MapInstruction> maps;
  std::span<const std::string_view> callees;  // The names of the host's functions, for printing.
};

/// What a running kernel asks of its caller. Both functions may throw.
class Host {
 public:
  virtual void call(std::int64_t function) = 0;
  [[noreturn]] virtual void refuse(std::int64_t failure, std::int64_t index) = 0;

 protected:
  ~Host() = default;
};

/// How many elements a `lanes` instruction takes at a time. A `fold` reduces element i into partial result i % width,
/// in order, and then reduces the upper half of those into the lower until one is left.
int width_of(const Instruction& lanes);

/// What a `fold` of no elements gives, for a float dtype.
Word identity_of(Reducer reducer, DType dtype);

/// The bits of `number` in that dtype.
Word word_of(double number, DType dtype);

/// The low `size` bytes of `word`, repeated to fill it.
constexpr Word repeated(Word word, std::int64_t size) {
  const Word all = ~Word{0};
  const Word element = all >> (64 - 8 * size);
  return (word & element) * (all / element);
}

/// `op` on one element of each operand. `sizes` has their bytes, and 0 for those that it lacks. The bytes of a Word
/// past its element are undefined.
Word apply_to_scalars(const MapInstruction& op, std::array<Word, 3> operands, std::array<std::int64_t, 3> sizes);

/// A line for each instruction, up to a limit, each starting with `indent`.
std::string to_string(const Kernel& kernel, std::string_view indent = {});

}  // namespace symgrad::detail::loops
