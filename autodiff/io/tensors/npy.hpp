#pragma once

#include <filesystem>

#include "../../tensor/tensor.hpp"
#include "../tensor_file_options.hpp"

namespace symgrad {

/// Reads a .npy file, as `numpy.save` writes it, in either byte order and in C or Fortran order.
/// Throws NotFound, DataLoss if the file is damaged or of another kind, or InvalidArgument for an unsupported type.
Tensor read_npy(const std::filesystem::path& path, const TensorFileOptions& options = {});

/// Writes a tensor as a .npy file for `numpy.load`. It appears whole or not at all.
/// Throws InvalidArgument for bfloat16, which NumPy lacks.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace symgrad
