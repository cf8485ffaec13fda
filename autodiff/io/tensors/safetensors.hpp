#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "../../tensor/tensor.hpp"
#include "../tensor_file_options.hpp"

namespace symgrad {

/// The contents of a safetensors file. Names and metadata are UTF-8.
struct Safetensors {
  /// The tensors, by name.
  std::map<std::string, Tensor> tensors = {};
  /// Free-form keys and values.
  std::map<std::string, std::string> metadata = {};
};

/// Reads every tensor of a safetensors file, or of a .npz archive of NumPy's, whatever the file is called.
/// Given the index of a sharded file, it reads all the shards, and the metadata on which they agree.
/// Throws NotFound, DataLoss if the file is damaged or of another kind, or InvalidArgument for an unsupported type.
Safetensors read_safetensors(const std::filesystem::path& path, const TensorFileOptions& options = {});

/// Writes named tensors as a safetensors file, which appears whole or not at all.
void write_safetensors(const std::filesystem::path& path, const Safetensors& contents);

}  // namespace symgrad
