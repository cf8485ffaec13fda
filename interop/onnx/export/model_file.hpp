#pragma once

#include "model.hpp"

namespace symgrad::detail::onnx_export {

/// If the file would have more than `most_bytes`, the larger initializers go into a second one beside it.
void write_model_file(const std::filesystem::path& path, const Model& model, std::int64_t most_bytes);

}  // namespace symgrad::detail::onnx_export
