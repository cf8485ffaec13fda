#include "sharded_checkpoint.hpp"

#include <algorithm>
#include <set>

#include "../context.hpp"
#include "checkpoint_file.hpp"

namespace symgrad::detail {
namespace {

constexpr std::string_view index_suffix = ".safetensors.index.json";

std::vector<std::vector<StateValue>> cut_into_shards(const std::vector<StateValue>& values, std::int64_t max_bytes) {
  std::vector<std::vector<StateValue>> shards;
  std::int64_t room = 0;
  for (const StateValue& value : values) {
    const std::int64_t bytes = byte_size(value.dtype, value.shape);
    if (shards.empty() || bytes > room) {
      shards.emplace_back();
      room = max_bytes;
    }
    shards.back().push_back(value);
    room -= bytes;
  }
  return shards;
}

// The result is empty if the index is missing or damaged.
std::set<std::string> listed_shards(const std::filesystem::path& index) {
  std::set<std::string> names;
  try {
    for (const auto& [tensor, shard] : read_weight_map(InputFile(index))) names.insert(shard);
  } catch (const NotFound&) {
    return {};
  } catch (const DataLoss&) {
    return {};
  }
  return names;
}

std::vector<std::string> free_shard_names(const std::string& stem, std::size_t count,
                                          const std::set<std::string>& taken) {
  for (int attempt = 0;; ++attempt) {
    const std::string mark = attempt == 0 ? "" : fmt::format(".{}", attempt);
    std::vector<std::string> names;
    for (std::size_t i = 1; i <= count; ++i) {
      names.push_back(fmt::format("{}-{:05}-of-{:05}{}.safetensors", stem, i, count, mark));
    }
    if (std::ranges::none_of(names, [&](const std::string& name) { return taken.contains(name); })) return names;
  }
}

// Only files named like our shards are ever removed, since a hand-made index may list others.
bool is_shard_name(std::string name, const std::string& stem) {
  if (!name.starts_with(stem)) return false;
  name.erase(0, stem.size());
  std::erase_if(name, [](char letter) { return letter >= '0' && letter <= '9'; });
  return name == "--of-.safetensors" || name == "--of-..safetensors";
}

// A file that stays does no harm, since nothing lists it. So a failure here must not make a finished save throw.
void remove_unlisted(const std::filesystem::path& index, const std::string& stem,
                     const std::set<std::string>& names) try {
  const std::set<std::string> listed = listed_shards(index);
  for (const std::string& name : names) {
    std::error_code ignored;
    if (!listed.contains(name) && is_shard_name(name, stem)) remove(index.parent_path() / name, ignored);
  }
} catch (const std::exception&) {
  return;
}

}  // namespace

bool is_index_name(const std::filesystem::path& path) { return path.filename().string().ends_with(index_suffix); }

void write_sharded_checkpoint(const std::filesystem::path& index, const std::vector<StateValue>& values,
                              std::int64_t max_shard_bytes) {
  if (max_shard_bytes < 1) fail("SaveOptions::max_shard_bytes must be at least 1, not {}", max_shard_bytes);
  if (!is_index_name(index)) {
    fail("with max_shard_bytes, the path is that of the index, such as \"model{}\", unlike {}", index_suffix,
         quote(index.string()));
  }
  if (std::error_code ignored; is_symlink(index, ignored)) {
    fail("{} is a link, and its target would come to list shards that are not beside it; save to another folder",
         quote(index.string()));
  }
  std::string stem = index.filename().string();
  stem.resize(stem.size() - index_suffix.size());
  AtomicFile index_file(index);
  const std::vector<std::vector<StateValue>> shards = cut_into_shards(values, max_shard_bytes);
  std::set<std::string> old_and_new = listed_shards(index);
  const std::vector<std::string> names = free_shard_names(stem, shards.size(), old_and_new);
  old_and_new.insert(names.begin(), names.end());
  WeightMap weight_map;
  std::int64_t total_bytes = 0;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    for (const StateValue& value : shards[i]) {
      weight_map[value.name] = names[i];
      total_bytes += byte_size(value.dtype, value.shape);
    }
  }
  index_file.append(with_context(index.string(), [&] { return format_index(weight_map, total_bytes); }));
  try {
    for (std::size_t i = 0; i < shards.size(); ++i) {
      // Transformers 4 refuses a shard whose metadata do not name a framework.
      write_checkpoint(index.parent_path() / names[i], shards[i], {{"format", "pt"}});
    }
    index_file.commit();
  } catch (...) {
    remove_unlisted(index, stem, old_and_new);
    throw;
  }
  remove_unlisted(index, stem, old_and_new);
}

}  // namespace symgrad::detail
