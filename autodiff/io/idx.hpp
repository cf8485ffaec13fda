#pragma once

#include <filesystem>

#include "../tensor/tensor.hpp"

namespace symgrad {

/// Reads an IDX file, the format of MNIST, whether plain or gzipped. Signed bytes and shorts become int32.
/// Throws NotFound, or DataLoss if the file is damaged or of another kind.
Tensor read_idx(const std::filesystem::path& path);

}  // namespace symgrad
