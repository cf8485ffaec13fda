// Tensors in several files, with an index as Transformers writes it: {"weight_map": {"name": "file", ...}}.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tensor_file.hpp"

namespace symgrad::detail {

/// For each tensor, the path of its shard, relative to the folder of the index.
using WeightMap = std::map<std::string, std::string>;

/// Throws DataLoss if `index` is malformed, or if a path leaves its folder.
WeightMap read_weight_map(const InputFile& index);

/// The text of an index. `total_bytes` counts the elements of all tensors.
std::string format_index(const WeightMap& weight_map, std::int64_t total_bytes);

/// Open files whose tensors all have different names.
using Shards = std::vector<std::unique_ptr<TensorFile>>;

/// Opens the files that an index lists, or else `path` alone. Throws DataLoss if a shard disagrees with the index.
Shards open_shards(const std::filesystem::path& path, const TensorFileOptions& options);

}  // namespace symgrad::detail
