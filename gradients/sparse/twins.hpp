// Copies of one node in a graph of their own, to run it, expand it or differentiate it without touching the user's.
#pragma once

#include "walk.hpp"

namespace symgrad::detail::sparsity {

/// Folds a node whose inputs are constant, or are read only for their shapes. Returns false if its kernel fails.
bool compute_constants(RuleContext& c);

/// A node's gradient rule. Its arguments are the node's inputs, and then a gradient for each float output.
struct GradientBody {
  Body body;  // It has a result for each input, which is empty unless that gets a gradient.
  std::vector<bool> has_gradient;
};

/// The op must have a rule.
GradientBody gradient_body(const RuleContext& c);

}  // namespace symgrad::detail::sparsity
