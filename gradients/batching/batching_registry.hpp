#pragma once

#include <functional>
#include <map>
#include <string>

#include "../../autodiff/graph/op_def.hpp"

namespace symgrad {

namespace detail {
struct BatchStep;
}  // namespace detail

/// What a batching rule gets: a node that was built for one row, and its inputs for all rows. At least one of those is
/// *batched*: it has the rows along a new axis 0. The others are shared by all rows, and are as the node had them.
///
/// A rule sets every output or, for a case that it does not cover, none. The op then runs row by row.
class BatchContext : public NodeContext {
 public:
  /// \private
  explicit BatchContext(detail::BatchStep& step);

  /// The node's op.
  const OpDef& op() const;
  ///@{
  /// The number of inputs or outputs of the node.
  int inputs() const;
  int outputs() const;
  ///@}
  /// The number of rows, as an int64 scalar.
  Output rows() const;

  /// True if input `i` has the rows along axis 0, and false if all rows share it.
  bool is_batched(int i) const;
  /// Returns input `i` as it is, batched or not.
  Output input(int i) const;
  /// Returns input `i` with the rows along axis 0, broadcasting it if it is shared.
  Output batched_input(int i) const;

  /// Gives output `i` for all rows, along axis 0.
  void set(int i, const Output& value);
  /// Sets all outputs to those of the node's op, with its attrs, on these inputs.
  void apply(const Inputs& operands);

  /// \private
  detail::BatchStep& step() const { return *step_; }

 private:
  detail::BatchStep* step_;
};

/// A batching rule: it builds a node's outputs for all rows at once, and gives them to `BatchContext::set`.
using BatchFunction = std::function<void(BatchContext&)>;

/// The batching rule of each op type. An elementwise op needs no entry. Any other op without one runs row by row.
class BatchingRegistry {
 public:
  /// Adds the rule for an op type. It is an error if that has an entry.
  void add(std::string_view op_type, BatchFunction rule, Location = Location::here());
  /// Sets the rule, whether or not the op has an entry.
  void replace(std::string_view op_type, BatchFunction rule, Location = Location::here());

  /// \private
  /// Null if the op has no entry.
  const BatchFunction* find(std::string_view op_type) const;

 private:
  std::map<std::string, BatchFunction, std::less<>> rules_;
};

/// Returns a copy of the batching rules of all the library's ops, to extend or override.
BatchingRegistry standard_batching();

/// Batches a node by applying its op to the batched inputs. It is the rule for an op that takes any number of leading
/// axes, the same for all its inputs and outputs.
void batch_leading_axes(BatchContext& c);

}  // namespace symgrad
