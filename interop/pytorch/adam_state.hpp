// Going on with a run that PyTorch began.
#pragma once

#include "../../autodiff/io/checkpoint/checkpoint.hpp"
#include "../../optimizers/optimizer.hpp"

namespace symgrad {

/// For `restore_pytorch_adam`.
struct PyTorchAdamOptions {
  /// A variable that the file has no state for keeps its slots as they are. It needs `steps_per_variable`.
  bool allow_missing = false;
  /// A tensor that no variable takes is passed over.
  bool allow_unused = false;
  /// Gives the name or the index of a variable's parameter, such as "fc.weight" or "0", from its name in the graph. An
  /// empty name leaves that variable out.
  std::function<std::string(const std::string&)> name_in_file = {};
  /// Lays out each moment of a variable as that variable is, usually as `RestoreOptions::transform` does its weight.
  std::function<Tensor(const std::string& variable, const Tensor& stored)> transform = {};
};

/// Sets the slots and the powers of the betas of an AdamW, Adam or Nadam from the state of PyTorch's Adam or AdamW.
/// The optimizer must have built its step, and have PyTorch's betas, which the file lacks.
///
/// The file has the tensors "exp_avg", "exp_avg_sq", "step" and, with `amsgrad`, "max_exp_avg_sq" of each parameter,
/// under names such as "fc.weight.exp_avg", "state/0/exp_avg" or "exp_avg.fc.weight". One "step" may serve all.
/// The report lists variables, not their slots.
///
/// It throws as `restore_checkpoint` does, and if the steps differ without `steps_per_variable`. Nothing has then
/// changed.
RestoreReport restore_pytorch_adam(Session& session, const Optimizer& optimizer, const std::filesystem::path& path,
                                   const PyTorchAdamOptions& options = {}, Location = Location::here());

}  // namespace symgrad
