#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "../cpu/map_instruction.hpp"
#include "graph.hpp"
#include "input.hpp"
#include "prepare_context.hpp"
#include "signature.hpp"

namespace symgrad {
namespace detail {

/// What `OpDef::view` gets: the layout of input 0, and the place of one output within it to fill in.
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

/// How an op changes the variables that are its first inputs. Its outputs are their new values.
struct Writes {
  enum class Kind { update, overwrite, initialize };

  /// How many variables. The kernel changes them in place, and cannot fail outside its `check` stage.
  std::function<int(const NodeContext&)> variables = {};
  /// An update reads the old values; the other kinds do not. To initialize a variable that has a value is an error.
  Kind kind = Kind::update;
  /// From this variable on, the kernel takes packed storage through `Task::storage`; negative for none.
  int first_packed = -1;
  /// True if the kernel may touch only a few rows, so that the pages of a zero table should stay untouched.
  bool is_sparse = false;
  /// For `check_numerics`: builds the write so that it throws NonFinite instead of storing inf or NaN. Returns the new
  /// values, then any others that must be computed. Without it, the write works on a copy, which is checked.
  std::function<Outputs(const Node&)> guarded = {};
  /// True if the kernel changes only the packed rows that its own `check` has stored, so that several such writes to
  /// one variable can leave it packed.
  bool keeps_other_rows = false;
};

/// An output that holds distinct indices in ascending order, each at least 0 and below the scalar input `limit`.
struct SortedIndices {
  int output = -1;
  int limit = -1;
};

}  // namespace detail

/// What `OpDef::rows` gets. The rule says whether the op can run on a range of rows, along axis 0, at a time.
class RowContext : public NodeContext {
 public:
  /// \private
  using NodeContext::NodeContext;

  /// How many inputs the node has.
  int inputs() const;
  ///@{
  /// The whole shape of an input or an output.
  const Extents& shape(int input) const;
  const Extents& output_shape(int output = 0) const;
  ///@}
  /// The elements of an input that the shape rule read with `InferContext::ints`.
  const std::vector<Extent>& ints(int input) const;

  /// The kernel gets only a range of rows of this input. It gets the other inputs whole.
  void split(int input) { split_inputs.push_back(input); }
  /// Splits an input that broadcasts against the output, if it has the output's rows. False if that cannot be told.
  bool split_unless_broadcast(int input);
  /// The outputs are sums of the kernel's results for each range. By default they are made of those results' rows.
  void sum_outputs() { sums_outputs = true; }

  /// \private
  std::vector<int> split_inputs;
  /// \private
  bool sums_outputs = false;
  /// \private
  /// Asks the op's rule, unless the node is one that never runs in parts. The rule may count on `ints`.
  bool ask_rule();
};

namespace detail {
/// The row rule of an elementwise op.
bool elementwise_rows(RowContext& c);
}  // namespace detail

/// What `OpDef::simplify` gets.
struct SimplifyContext {
  /// The node that may be replaced.
  Node node;
  /// For each output, whether anything reads it. A replacement may leave the others empty.
  std::vector<bool> used;
};

/// All that the engine knows about an op. It must outlive the graphs that use it.
///
/// An op needs a name, a signature, `infer`, and one of `prepare` and `expand`.
struct OpDef {
  /// TensorFlow's name, if it has the op.
  std::string name;
  /// Its inputs and outputs, and their dtypes.
  Signature signature;
  /// With their defaults. Dtypes and counts that follow from the inputs are not listed.
  Attrs attrs = {};
  /// The shape rule.
  std::function<void(InferContext&)> infer = {};
  /// The kernel.
  std::function<void(PrepareContext&)> prepare = {};
  /// \private
  /// Instead of a kernel: the op is elementwise with broadcasting, so it can be fused with its neighbours.
  std::function<detail::MapInstruction(const NodeContext&)> map = {};
  /// \private
  /// Instead of a kernel: each output is input 0 under other strides. It is copied only for a reader that needs that.
  std::function<void(detail::ViewContext&)> view = {};
  /// The op in terms of others. The compiler uses it if there is no kernel.
  std::function<Outputs(const Node&)> expand = {};
  /// True if the kernel or the view takes inputs with any strides.
  bool strided_inputs = false;
  /// Returns true if the op can join a row phase, and says how. Maps need none.
  std::function<bool(RowContext&)> rows = {};
  /// Returns cheaper outputs to use instead, if it knows any. It may change rounding, but nothing else.
  std::function<std::optional<Outputs>(const SimplifyContext&)> simplify = {};
  /// \private
  /// Returns outputs, if it can, that also do the work of the maker of an input that nothing else reads.
  std::function<std::optional<Outputs>(const Node&, int input)> absorb = {};
  /// One bit for each input of which only the shape is read.
  std::uint64_t shape_only_inputs = 0;
  /// True if the outputs depend on the inputs and attrs alone, so that nodes may be merged and folded.
  bool pure = true;
  /// \private
  detail::Writes writes = {};
  /// \private
  detail::SortedIndices sorted_indices = {};
  /// \private
  /// True if the kernel's stages cannot throw, as those of maps and views cannot.
  bool never_fails = false;
};

/// Adds a node to the graph of `inputs`, and returns its outputs. The name defaults to the op's.
Outputs apply_op(const OpDef& op, const Inputs& inputs, Attrs attrs = {}, std::string_view name = {});

/// As above, for an op whose inputs may all be constants, or that has none.
Outputs apply_op(const Graph& graph, const OpDef& op, const Inputs& inputs, Attrs attrs = {},
                 std::string_view name = {});

}  // namespace symgrad
