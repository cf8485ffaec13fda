#include "shards.hpp"

#include <fmt/format.h>

#include <set>

#include "../context.hpp"
#include "../file_kinds.hpp"
#include "../zip.hpp"
#include "strict_json.hpp"

namespace symgrad::detail {
namespace {

constexpr std::int64_t longest_index = 100'000'000;  // As for the header of a safetensors file.

// The first byte of a safetensors header length may be '{' too, but its upper four bytes are zero.
bool looks_like_index(const InputFile& file) {
  const std::string start = file.start(8);
  if (start.ends_with(std::string(4, '\0')) || is_zip(file)) return false;
  return start.starts_with('{') || lowercase_extension(file.path()) == ".json";
}

JsonObject parse_index(const InputFile& index) {
  refuse_known_kind(index, "the index of a sharded file");
  const std::string text = index.read_all(longest_index);
  return with_context(index.path().string(), [&] { return parse_json_object(text, "the index of shards"); });
}

// Links are followed, since the cache of the Hugging Face Hub makes each shard a link to a file elsewhere.
std::string shard_path(const InputFile& index, const std::string& tensor, const nlohmann::json& listed) {
  const std::string text = listed.is_string() ? listed.get<std::string>() : "";
  if (text.empty() || text.find('\0') != std::string::npos) {
    index.throw_damaged(fmt::format("the index has no file name for tensor {}", quote(tensor)));
  }
  const std::filesystem::path path = std::filesystem::path(text).lexically_normal();
  if (path.is_absolute() || *path.begin() == "..") {
    index.throw_damaged(
        fmt::format("the index puts tensor {} in {}, which is outside its folder", quote(tensor), quote(text)));
  }
  return path.string();
}

}  // namespace

WeightMap read_weight_map(const InputFile& index) {
  const JsonObject object = parse_index(index);
  const nlohmann::json& root = object.root;
  const auto listed = root.find("weight_map");
  if (listed == root.end() || !listed->is_object()) {
    index.throw_damaged("this is JSON, but not the index of a sharded file: it has no object \"weight_map\"");
  }
  WeightMap weight_map;
  for (const auto& item : listed->items()) weight_map[item.key()] = shard_path(index, item.key(), item.value());
  return weight_map;
}

std::string format_index(const WeightMap& weight_map, std::int64_t total_bytes) try {
  JsonObject index;
  index.root["metadata"] = std::map<std::string, std::int64_t>{{"total_size", total_bytes}};
  index.root["weight_map"] = weight_map;
  return index.root.dump(2) + '\n';
} catch (const nlohmann::json::type_error&) {
  throw InvalidArgument("the name of a tensor or of the file is not valid UTF-8");
}

Shards open_shards(const std::filesystem::path& path, const TensorFileOptions& options) {
  InputFile file(path);
  Shards shards;
  if (!looks_like_index(file)) {
    shards.push_back(open_tensor_file(std::move(file), options));
    return shards;
  }
  std::map<std::string, std::set<std::string>> listed;
  for (const auto& [tensor, shard] : read_weight_map(file)) listed[shard].insert(tensor);
  for (auto& [shard, tensors] : listed) {
    const std::filesystem::path location = path.parent_path() / shard;
    shards.push_back(with_context(fmt::format("{}: shard {} of {}", path.string(), shards.size() + 1, listed.size()),
                                  [&] { return open_tensor_file(InputFile(location), options); }));
    for (const StoredTensor& entry : shards.back()->entries()) {
      if (tensors.erase(entry.name) == 1) continue;
      file.throw_damaged(
          fmt::format("{} holds tensor {}, but the index does not put it there", quote(shard), quote(entry.name)));
    }
    if (tensors.empty()) continue;
    file.throw_damaged(
        fmt::format("the index puts tensor {} in {}, which lacks it", quote(*tensors.begin()), quote(shard)));
  }
  return shards;
}

}  // namespace symgrad::detail
