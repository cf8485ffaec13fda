// The variables of a Session or of a checkpoint, read piece by piece so that no table is ever held twice.
#pragma once

#include <functional>
#include <optional>

#include "../graph/node_data.hpp"
#include "../runtime/session.hpp"
#include "../runtime/variable_lock.hpp"
#include "next_step.hpp"
#include "summary.hpp"

namespace symgrad::detail {

/// The bytes of one element, padded with zeros.
using ElementBits = std::uint64_t;

struct StateValue {
  std::string name;
  DType dtype;
  Shape shape;
  /// Copies `count` elements from element `first` on.
  std::function<void(std::int64_t first, std::int64_t count, std::byte* to)> read;
  StateRole role = {};
  /// The current value of the rows that no update has touched, if the variable was initialized to a constant.
  std::optional<ElementBits> background = {};
  /// Empty until `forecast_steps` sets it, unless a checkpoint has it.
  NextStep next_step = {};

  /// The number of elements in a row along axis 0.
  std::int64_t row_length() const { return product(shape, 1, shape.rank()); }
};

/// Consecutive elements of a value.
struct Piece {
  std::int64_t first, count;
  const std::byte* data;
};

/// Reads the value in order, in pieces of a few hundred kilobytes.
void for_each_piece(const StateValue& value, const std::function<void(const Piece&)>& visit);

/// Replaces `numbers` by the elements of the piece.
void to_doubles(const Piece& piece, DType dtype, std::vector<double>& numbers);

/// Splits the range of `count` elements from `first` at each multiple of `length`. Calls `visit(first, count)` on each.
template <class Visit>
void cut_at_multiples(std::int64_t first, std::int64_t count, std::int64_t length, const Visit& visit) {
  for (const std::int64_t end = first + count; first < end;) {
    const std::int64_t part = std::min(end - first, length - first % length);
    visit(first, part);
    first += part;
  }
}

/// True if each of `count` elements, which must be at least one, has these bits.
bool is_filled_with(const std::byte* elements, std::int64_t count, DType dtype, ElementBits bits);

/// The constant that the variable's initializer fills it with, if it is of that kind.
std::optional<ElementBits> initial_element(const VariableData& variable);

/// Wraps `tensor`, and keeps it alive.
StateValue value_of(std::string name, const Tensor& tensor);

/// Reads all of `value`.
Tensor to_tensor(const StateValue& value);

/// `value` in another float dtype. Reading it throws InvalidArgument if a finite element would become infinite.
StateValue converted(StateValue value, DType dtype);

/// Variables of a Session as they are between two runs. While it lives, runs that write wait.
class Snapshot {
 public:
  /// Throws FailedPrecondition if a variable has no value.
  Snapshot(const Session& session, const std::vector<Variable>& variables);
  /// Takes all variables, the run counter included, in the order of `GraphData::variables`.
  explicit Snapshot(const Session& session);
  const std::vector<StateValue>& values() const { return values_; }

 private:
  VariableLock::Shared lock_;
  std::vector<StateValue> values_;
};

Summary summarize(const StateValue& value, int bins);

}  // namespace symgrad::detail
