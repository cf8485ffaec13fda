// The search for the op that made a run's inf or NaN.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "../runner.hpp"

namespace symgrad::detail {

/// A value in which an inf or NaN appears, although the elements that it was made from are finite.
struct NonFiniteSource {
  Value value;
  bool is_fed = false;
  Tensor tensor = {};
  std::int64_t element = 0;  // The first such element.
  std::vector<Tensor> inputs = {};
  std::int64_t earlier_runs = 0;  // How often its node ran before, in a loop.

  /// The first later node that made a NaN of it, if it is an inf.
  const NodeData* made_nan = nullptr;
  /// The fetch or the variable that it reached.
  Value reached = {};
  bool reached_update = false;
};

/// Replays the run whose feeds `runner` has matched, changing nothing. None if its fetches and updates are finite.
std::optional<NonFiniteSource> find_non_finite_source(const Runner& runner);

/// Which element of an input a map reads for that element of its output.
std::int64_t broadcast_element(const Shape& input, const Shape& output, std::int64_t element);

/// For the user: the line, the op, the element and the inputs.
std::string explain(const NonFiniteSource& source);

}  // namespace symgrad::detail
