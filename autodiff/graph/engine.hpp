// The part of an OpDef that only the library's own ops fill in. This header is not installed, so it may change freely.
#pragma once

#include <limits>

#include "../cpu/map_instruction.hpp"
#include "../cpu/reduce.hpp"
#include "../tensor/list.hpp"
#include "context_access.hpp"
#include "op_def.hpp"

namespace symgrad::detail {

/// What `Engine::view` gets: the layout of input 0, and the place of one output within it to fill in.
struct ViewContext : NodeContext {
  std::span<const Operand> operands;
  const Shape& shape;
  const Dims& strides;
  int output;
  const Shape& output_shape;
  /// In elements of the input. They start as those of a row-major output.
  Dims output_strides;
  /// In elements of the input. It starts at 0.
  std::int64_t offset = 0;
  /// Kept from one output to the next, starting at 0, for an op that cuts its input into consecutive parts.
  std::int64_t& position;

  /// An input that the shape rule read with `InferContext::ints`; every element is known.
  Ints ints(int input) const {
    return {operands[input], static_cast<int>(product(operands[input].type->shape).value()), 0};
  }
};

/// What `Engine::pieces` gets and fills in: the blocks of the output that are inputs.
struct Pieces : NodeContext {
  /// Holds the elements of an input in their row-major order.
  struct Piece {
    int input;
    Dims starts, extents;
  };

  std::span<const Operand> operands;
  Shape shape;
  List<Piece> list = {};
  /// The scalar input that fills the rest of the output, or -1 for zero.
  int filler = -1;

  Shape shape_of(int input) const { return to_shape(operands[input].type->shape); }
  Ints ints(int input) const { return {operands[input], static_cast<int>(shape_of(input).elements()), 0}; }
};

class LowerContext;

/// How an op changes the variables that are its first inputs. Its outputs are their new values.
struct Writes {
  enum class Kind { update, overwrite, initialize };

  /// How many variables. The kernel changes them in place, and cannot fail outside its `check` stage.
  std::function<int(const NodeContext&)> variables = {};
  /// An update reads the old values; the other kinds do not. To initialize a variable that has a value is an error.
  Kind kind = Kind::update;
  /// From this variable on, the kernel takes packed storage through `written_storage`; negative for none.
  int first_packed = -1;
  /// True if the kernel may touch only a few rows, so that the pages of a zero table should stay untouched.
  bool is_sparse = false;
  /// For `check_numerics`: builds the write so that it throws NonFinite instead of storing inf or NaN. Returns the new
  /// values, then any others that must be computed. Without it, the write works on a copy, which is checked.
  std::function<Outputs(const Node&)> guarded = {};
  /// True if the kernel changes only the packed rows that its own `check` has stored, so that several such writes to
  /// one variable can leave it packed.
  bool keeps_other_rows = false;
  /// For a write that is read before the commit: the same op as a function of values, which `logs_changes`.
  const OpDef* early_form = nullptr;
};

/// An output that holds distinct indices in ascending order, each at least 0 and below the scalar input `limit`.
struct SortedIndices {
  int output = -1;
  int limit = -1;
};

/// An op says `.engine = Engine{...}`, and a pass reads `op->engine->view`.
struct Engine {
  /// Instead of a kernel: the op is elementwise with broadcasting, so it can be fused with its neighbours.
  std::function<MapInstruction(const NodeContext&)> map = {};
  /// Instead of a kernel: each output is input 0 under other strides. It is copied only for a reader that needs that.
  std::function<void(ViewContext&)> view = {};
  /// True for a view whose outputs are blocks of its input, which share no element.
  bool is_part = false;
  /// The op reduces input 0 along the axes that input 1 lists.
  std::optional<Reducer> reducer = {};
  /// The output is made of its inputs side by side, and a filler.
  std::function<void(Pieces&)> pieces = {};
  /// With `pieces`: at most how many borders they make along all axes, or -1 if they are not solid blocks.
  int (*borders)(const NodeData&) = nullptr;
  /// Builds the op into a serial kernel, and returns true; or returns false, and the kernel calls `prepare`'s stages.
  std::function<bool(LowerContext&)> lower = {};
  /// For an op on floats whose `lower` builds only maps when `is_in_lanes`: its row rule for a row in each lane.
  bool (*lanes)(RowContext&) = nullptr;
  /// With `lanes`: its own kernel is so much slower on small rows that any amount of code for them pays.
  bool prefers_lanes = false;
  /// The output is input 0 with some elements changed. Where `is_in_place`, the kernel finds them in the output.
  bool updates_first_input = false;
  /// True for such an op that adds to those elements.
  bool adds_to_first_input = false;
  /// True for such an op that may work in a variable's own memory, because it goes through the variable's `UndoLog`.
  bool logs_changes = false;
  /// For such an op whose input 0 is a variable: builds the write that makes the same change to that.
  Output (*as_write)(const Node&) = nullptr;
  /// For an op whose output is mostly zeros: an op of that kind which adds the output to `base`, if that is cheaper.
  std::function<std::optional<Output>(const Node&, const Output& base)> add_to = {};
  /// Returns outputs, if it can, that also do the work of the producer of an input that nothing else reads.
  std::function<std::optional<Outputs>(const Node&, int input)> absorb = {};
  /// Returns the output with its axes in that order, if the op can write it so, and that is cheaper than a copy.
  std::optional<Output> (*transposed)(const Node&, const std::vector<int>& permutation) = nullptr;
  /// For an op that scatters a few values over a larger output, such as a pool's gradient: returns the output of
  /// `reader`, whose input 0 this is, if its work can be done on those values before they are scattered.
  std::function<std::optional<Output>(const Node&, const Node& reader)> before_reader = {};
  Writes writes = {};
  SortedIndices sorted_indices = {};
  /// True if the kernel's stages cannot throw, as those of maps and views cannot.
  bool never_fails = false;
  /// True for a long serial kernel that needs little but input 0. It is scheduled beside the first reader of that input
  /// that can fail. Any earlier, it would report a bad index in that reader's place.
  bool runs_early = false;
  /// Output 0 holds eigenvalues or singular values. A second derivative differentiates their gradient with respect to
  /// them, so a loop's backward step computes again what depends on them, instead of reading it from a stack.
  bool gives_spectrum = false;
  /// True if the op takes 16-bit floats as they are, as views, writes and bodies do. The others get float32.
  bool takes_short_floats = false;
  /// One bit for each float32 input that the kernel can also read from 16-bit floats, so that it needs no cast.
  std::uint64_t widens_inputs = 0;
};

/// How a node runs on a range of rows at a time.
struct RowRule {
  std::vector<int> split_inputs;
  int first_summed = std::numeric_limits<int>::max();  // The outputs from here on are sums over the ranges.
  /// If not 0, a region has this many longer rows inside, and a range must hold whole ones.
  std::int64_t inner_rows = 0;

  bool is_summed(int output) const { return output >= first_summed; }
};

/// Asks the op's rule, unless the node is one that never runs in parts. The rule may use `RowContext::ints`.
std::optional<RowRule> row_rule_of(const NodeData& node);

/// The row rule of an elementwise op.
bool elementwise_rows(RowContext& c);

}  // namespace symgrad::detail
