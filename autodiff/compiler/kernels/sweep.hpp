// The driver of maps, regions and dense updates: it calls a nest's kernel tile by tile.
#pragma once

#include "nest.hpp"

namespace symgrad::detail {
namespace loops {
class CompiledKernel;
}

/// Keeps the kernels of a node alive while stages point to them.
class KeptKernels {
 public:
  const loops::CompiledKernel* compile(loops::Builder& code, bool may_emit);
  /// Releases all but the last `count` that were asked for.
  void trim(std::size_t count);

 private:
  std::vector<std::shared_ptr<const loops::CompiledKernel>> kernels_;
};

/// Adds the stages that run `nests`, none of which may be empty, and whose writes must not overlap. A reduction must be
/// written by one nest alone.
void prepare_nests(PrepareContext& c, std::span<Nest> nests, KeptKernels& kept);

/// Applies `op` to the node's inputs, which broadcast.
void prepare_map(PrepareContext& c, const MapInstruction& op);

/// Applies `formula` to the node's first inputs. Each output may be the memory of the input with its number.
void prepare_formula(PrepareContext& c, const Formula& formula, KeptKernels& kept);

}  // namespace symgrad::detail
