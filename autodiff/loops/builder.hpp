#pragma once

#include <optional>

#include "../tensor/list.hpp"
#include "kernel.hpp"

namespace symgrad::detail::loops {

/// Builds a kernel in order, with constant folding, common subexpression elimination, hoisting of loop invariants and
/// removal of dead code.
class Builder {
 public:
  Builder();
  /// Makes room for about that many more instructions.
  void reserve(std::size_t count);

  Ref argument(int number) { return pure({.opcode = Opcode::argument, .immediate = number}); }
  Ref index(std::int64_t number) { return pure({.opcode = Opcode::constant, .immediate = number}); }
  Ref constant(DType dtype, Word bits);
  Ref number(DType dtype, double value) { return constant(dtype, word_of(value, dtype)); }

  Ref add(Ref a, Ref b);
  Ref multiply(Ref a, Ref b);
  Ref shift_right(Ref a, int bits);
  /// address + bytes, and address + count × bytes.
  Ref advance(Ref address, std::int64_t bytes) { return add(address, index(bytes)); }
  Ref advance(Ref address, Ref count, std::int64_t bytes) { return add(address, multiply(count, index(bytes))); }
  Ref to_index(Ref scalar);
  Ref from_index(Ref index);

  /// `dtype` is the result's.
  Ref map(const MapInstruction& op, DType dtype, std::span<const Ref> operands);
  /// One step of a reduction, as a `fold` takes it.
  Ref join(Reducer reducer, Ref earlier, Ref term);

  /// These are never moved or merged. Inside `lanes` they work on vectors.
  Ref load(DType dtype, Ref address);
  void store(Ref address, Ref value);
  Ref fold(Reducer reducer, Ref value);
  void check(Ref index, Ref limit, int failure);
  /// Calls a new function of the host. They are numbered from 0.
  void call(std::string_view name);

  /// Opens a loop, and returns its counter. Each of `carries` is replaced by its value at the start of an iteration.
  /// Nothing moves out of a loop that `is_branch`, since it may well not run.
  Ref begin_loop(Ref count, std::span<Ref> carries = {}, bool is_branch = false);
  void leave_unless(Ref index);
  /// `carries` has the values for the next iteration, and gets those after the loop. Returns how many iterations ran.
  Ref end_loop(std::span<Ref> carries = {});
  void begin_lanes(Ref count);
  void end_lanes();

  const Instruction& operator[](Ref value) const { return instructions_[value]; }
  /// The value of an index, or of an integer or bool scalar, if it is a constant.
  std::optional<std::int64_t> known(Ref value) const;

  /// The result is valid while the builder lives.
  Kernel finish();

 private:
  /// The kernel itself, or the body of a loop.
  struct Block {
    int depth = 0;
    int floor = 0;  // The least depth to which its instructions may move.
    Ref head = none;
    int carries = 0;  // The carries are the instructions just before the head.
    bool is_open = true;
    List<Ref> order = {};
  };

  Block& innermost() { return blocks_[open_.back()]; }
  bool is_in_lanes() { return innermost().head != none && instructions_[innermost().head].opcode == Opcode::lanes; }
  bool is_constant(Ref value, double number) const;
  bool is_plain_number(Ref constant) const;
  std::optional<Ref> simplify(const MapInstruction& op, DType dtype, std::span<const Ref> operands);
  int number_of(const MapInstruction& op);
  Instruction access(Opcode opcode, DType dtype, Ref address);

  Ref create(const Instruction& instruction, int block);
  Ref append(const Instruction& instruction);
  Ref pure(const Instruction& instruction);
  Ref& entry_for(const Instruction& instruction);
  Ref& table_entry_for(const Instruction& instruction);
  void grow_table();
  void open(Ref head, int carries, bool is_branch);
  void close();

  List<Instruction> instructions_;  // In the order in which they were made.
  List<int> block_of_;
  List<MapInstruction> maps_;
  List<int> shared_maps_;
  List<std::string_view> callees_;
  List<Block> blocks_;
  List<int> open_;
  /// For each value, the first two pure instructions whose latest operand it is.
  List<std::array<Ref, 2>> first_readers_;
  List<Ref> table_;  // A hash table of the other pure instructions, with open addressing.
  std::size_t entries_ = 0;
  List<Instruction> finished_;
};

}  // namespace symgrad::detail::loops
