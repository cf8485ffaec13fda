#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph.hpp"
#include "input.hpp"
#include "prepare_context.hpp"
#include "signature.hpp"

namespace symgrad {

class BatchContext;
class GradientContext;

namespace detail {

struct Engine;

/// The `Engine` of an op. It is never null: by default it points to one with nothing set.
class EnginePointer {
 public:
  EnginePointer();
  EnginePointer(const Engine& engine);
  // There is no move, which would leave a null pointer behind.
  EnginePointer(const EnginePointer&) = default;
  EnginePointer& operator=(const EnginePointer&) = default;

  const Engine* operator->() const { return engine_.get(); }
  const Engine& operator*() const { return *engine_; }

 private:
  std::shared_ptr<const Engine> engine_;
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
  void split(int input) { split_inputs_.push_back(input); }
  /// Splits an input that broadcasts against the output, if it has the output's rows. False if that cannot be told.
  bool split_unless_broadcast(int input);
  /// The outputs are sums of the kernel's results for each range. By default they are made of those results' rows.
  void sum_outputs() { first_summed_ = 0; }

 private:
  friend struct detail::ContextAccess;
  std::vector<int> split_inputs_;
  int first_summed_ = std::numeric_limits<int>::max();
  std::int64_t inner_rows_ = 0;
};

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
  /// The op in terms of others. The compiler uses it if there is no kernel.
  std::function<Outputs(const Node&)> expand = {};
  /// True if the kernel or the view takes inputs with any strides.
  bool strided_inputs = false;
  /// Returns true if the op can join a row phase, and says how. Maps need none.
  std::function<bool(RowContext&)> rows = {};
  /// Returns cheaper outputs to use instead, if it knows any. It may change rounding, but nothing else.
  std::function<std::optional<Outputs>(const SimplifyContext&)> simplify = {};
  /// One bit for each input of which only the shape is read.
  std::uint64_t shape_only_inputs = 0;
  /// True if the outputs depend on the inputs and attrs alone, so that nodes may be merged and folded.
  bool pure = true;
  /// Its gradient rule, which serves unless the GradientRegistry in use has an entry for the op.
  std::function<void(GradientContext&)> gradient = {};
  /// Its rule for `vmap`, which serves unless the BatchingRegistry in use has an entry for the op.
  std::function<void(BatchContext&)> batch = {};
  /// \private
  /// What only the library's own ops declare. It stays the last member.
  detail::EnginePointer engine = {};
};

/// Adds a node to the graph of `inputs`, and returns its outputs. The name defaults to the op's.
Outputs apply_op(const OpDef& op, const Inputs& inputs, Attrs attrs = {}, std::string_view name = {});

/// As above, for an op whose inputs may all be constants, or that has none.
Outputs apply_op(const Graph& graph, const OpDef& op, const Inputs& inputs, Attrs attrs = {},
                 std::string_view name = {});

}  // namespace symgrad
