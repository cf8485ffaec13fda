#pragma once

#include <functional>

#include "batching_registry.hpp"

namespace symgrad {

/// Options of `vmap`.
struct VmapOptions {
  /// The batching rules. By default, the standard ones.
  const BatchingRegistry* batching = nullptr;
};

/// Applies `function` to each row of `xs`, which lie along axis 0, and stacks its results on a new axis 0.
///
/// `function` is called once, on one row of each of `xs`. What it builds is then replaced by ops on all rows at once.
/// Values that it captures are shared by all rows, and random ops differ from row to row. It may hold loops, branches,
/// gradients and other transforms, but may not write variables. Its results must have one shape for all rows.
template <int = 0>
Outputs vmap(const std::function<Outputs(const Outputs& row)>& function, const Inputs& xs,
             const VmapOptions& options = {});

}  // namespace symgrad
