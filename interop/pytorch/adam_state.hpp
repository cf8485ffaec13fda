// Resuming a training run that began in PyTorch.
#pragma once

#include "../../autodiff/io/checkpoint/checkpoint.hpp"
#include "../../optimizers/optimizer.hpp"

namespace symgrad {

/// How `restore_pytorch_adam` matches a file's tensors to variables.
struct PyTorchAdamOptions {
  /// A variable that the file has no state for keeps its slots as they are. It needs `steps_per_variable`.
  bool allow_missing = false;
  /// A tensor that matches no variable is ignored.
  bool allow_unused = false;
  /// Maps a variable's name in the graph to its parameter's name or index in the file, such as "fc.weight" or "0". An
  /// empty result skips that variable.
  std::function<std::string(const std::string&)> name_in_file = {};
  /// Converts each stored moment to its variable's layout, usually as `RestoreOptions::transform` does the weight.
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
