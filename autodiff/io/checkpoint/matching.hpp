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
  /// If the graph wants variables and the file has none of them: a message with a few names from each.
  std::optional<std::string> warning;
};

/// Throws InvalidArgument with all that `options` do not allow. What a transform gives is yet to be checked.
Matching match_names(const GraphData& graph, const CheckpointFile& file, const RestoreOptions& options);

/// Throws InvalidArgument unless `result`, which the transform gave, fits the variable.
void require_fitting(const Match& match, const Tensor& result, const RestoreOptions& options);

}  // namespace symgrad::detail
