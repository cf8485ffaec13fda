// Pairing the variables of a graph with the tensors of a file, and saying what does not fit.
#pragma once

#include "checkpoint.hpp"
#include "checkpoint_file.hpp"

namespace symgrad::detail {

struct Match {
  VariableData variable;
  const StoredTensor* entry;
  bool is_transformed;
};

struct Matching {
  /// In the graph's order.
  std::vector<Match> matches;
  RestoreReport report;
  /// Set if no name in the file matches a variable of the model. It shows a few names from each side.
  std::optional<std::string> warning;
};

/// Throws one InvalidArgument that lists each mismatch that `options` do not allow. Transforms are checked later.
Matching match_names(const GraphData& graph, const CheckpointFile& file, const RestoreOptions& options);

/// Throws InvalidArgument unless `result`, which the transform gave, fits the variable.
void require_fitting(const Match& match, const Tensor& result, const RestoreOptions& options);

}  // namespace symgrad::detail
