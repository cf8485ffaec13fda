#pragma once

#include <filesystem>

#include "../state_value.hpp"

namespace symgrad::detail {

/// True if the name ends in ".safetensors.index.json".
bool is_index_name(const std::filesystem::path& path);

/// Writes shards of at most `max_shard_bytes` beside `index`, and then the index. The index always lists a complete
/// set: the new shards get names that the old index does not use, and the old shards are removed last.
void write_sharded_checkpoint(const std::filesystem::path& index, const std::vector<StateValue>& values,
                              std::int64_t max_shard_bytes);

}  // namespace symgrad::detail
