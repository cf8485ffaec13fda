#include "checkpoint_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zlib.h>

#include <bit>
#include <charconv>
#include <nlohmann/json.hpp>

#include "../../tensor/memory.hpp"
#include "../context.hpp"
#include "../tensors/safetensors_stream.hpp"
#include "../tensors/strict_json.hpp"

namespace symgrad::detail {
namespace {

using nlohmann::json;
using Records = std::map<std::string, CheckpointFile::Record>;

constexpr const char* version_key = "symgrad.checkpoint";
constexpr const char* records_key = "symgrad.variables";
constexpr const char* format_version = "1";

std::uint32_t extend_checksum(std::uint32_t checksum, const void* data, std::int64_t bytes) {
  return crc32_z(checksum, static_cast<const Bytef*>(data), bytes);
}

// The checksum covers the type and the extents too, so that it detects a change to those alone.
std::uint32_t start_checksum(const StoredTensor& entry) {
  const std::string text = fmt::format("{}[{}]", entry.type, fmt::join(entry.extents, ","));
  return extend_checksum(0, text.data(), std::ssize(text));
}

constexpr std::array next_step_fields = {std::pair("relative_step", &NextStep::relative),
                                         std::pair("effective_rate", &NextStep::effective_rate)};

// The text's length does not depend on the checksums, so they can be filled in after the tensors have been written.
std::string format_records(const Records& records) {
  JsonObject all;
  for (const auto& [name, record] : records) {
    json& fields = all.root[name] = json::object();
    fields["crc32"] = fmt::format("{:08x}", record.checksum);
    if (!record.role.owner.empty()) {
      fields["owner"] = record.role.owner;
      fields["slot"] = record.role.slot;
    }
    if (!record.role.of.empty()) fields["of"] = record.role.of;
    if (record.background) fields["background"] = fmt::format("{:x}", *record.background);
    for (const auto& [key, member] : next_step_fields) {
      const std::optional<double>& figure = record.next_step.*member;
      if (figure) fields[key] = fmt::format("{:016x}", std::bit_cast<std::uint64_t>(*figure));
    }
  }
  // A name that is not UTF-8 is reported later, when the header is formatted.
  return all.root.dump(-1, ' ', false, json::error_handler_t::replace);
}

template <class Integer>
Integer parse_hexadecimal(const std::string& text) {
  Integer number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, 16);
  if (error != std::errc() || end != text.data() + text.size())
    throw DataLoss(fmt::format("the checkpoint's metadata have {} in place of a number", quote(text)));
  return number;
}

Records parse_records(const std::string& text) try {
  // The parser would skip a byte order mark, which no checkpoint is written with.
  if (text.starts_with('\xEF')) throw DataLoss("the checkpoint's metadata are damaged");
  const JsonObject all = parse_json_object(text, "the checkpoint's metadata are damaged: their text");
  Records records;
  for (const auto& [name, fields] : all.root.get_ref<const json::object_t&>()) {
    CheckpointFile::Record& record = records[name];
    record.checksum = parse_hexadecimal<std::uint32_t>(fields.at("crc32"));
    record.role = {fields.value("owner", ""), fields.value("slot", ""), fields.value("of", "")};
    if (fields.contains("background")) record.background = parse_hexadecimal<ElementBits>(fields.at("background"));
    for (const auto& [key, member] : next_step_fields) {
      if (!fields.contains(key)) continue;
      record.next_step.*member = std::bit_cast<double>(parse_hexadecimal<std::uint64_t>(fields.at(key)));
    }
  }
  return records;
} catch (const json::exception&) {
  throw DataLoss("the checkpoint's metadata are damaged");
}

Records read_records(const TensorFile& reader) {
  const std::map<std::string, std::string>& metadata = reader.metadata();
  const std::size_t keys = metadata.count(version_key) + metadata.count(records_key);
  if (keys == 0) return {};
  if (metadata.contains(version_key) && metadata.at(version_key) != format_version) {
    throw DataLoss(fmt::format("the checkpoint has format version {}, but this release of symgrad reads version {}",
                               quote(metadata.at(version_key)), format_version));
  }
  if (keys == 1) throw DataLoss("the checkpoint's metadata are damaged");
  Records records = parse_records(metadata.at(records_key));
  for (const StoredTensor& entry : reader.entries()) {
    if (!records.contains(entry.name)) throw DataLoss(fmt::format("tensor {} has no checksum", quote(entry.name)));
  }
  return records;
}

}  // namespace

void write_checkpoint(const std::filesystem::path& path, const std::vector<StateValue>& values,
                      std::map<std::string, std::string> metadata) {
  std::vector<TensorDeclaration> declarations;
  std::map<std::string, const StateValue*> by_name;
  Records records;
  for (const StateValue& value : values) {
    declarations.push_back({value.name, value.dtype, value.shape});
    by_name[value.name] = &value;
    records[value.name] = {0, value.role, value.background, value.next_step};
  }
  metadata[version_key] = format_version;
  metadata[records_key] = format_records(records);
  SafetensorsWriter writer(path, std::move(declarations), std::move(metadata));
  for (const StoredTensor& entry : writer.entries()) {
    const StateValue& value = *by_name.at(entry.name);
    std::uint32_t& checksum = records.at(entry.name).checksum = start_checksum(entry);
    for_each_piece(value, [&](const Piece& piece) {
      checksum = extend_checksum(checksum, piece.data, piece.count * size_of(value.dtype));
      writer.append(piece.data, piece.count * size_of(value.dtype));
    });
  }
  writer.replace_metadata(records_key, format_records(records));
  writer.commit();
}

CheckpointFile::CheckpointFile(const std::filesystem::path& path)
    : path_(path), shards_(open_shards(path, {.widen = true, .keep_16_bit = true})) {
  for (const auto& shard : shards_) {
    const Records records = with_context(shard->path().string(), [&] { return read_records(*shard); });
    for (const StoredTensor& entry : shard->entries()) {
      entries_.push_back(entry);
      places_[entry.name] = {shard.get(), !records.empty(), records.empty() ? Record() : records.at(entry.name)};
    }
  }
}

StateValue CheckpointFile::value(const StoredTensor& entry) const {
  const Place& place = places_.at(entry.name);
  const TensorFile& shard = *place.shard;
  const auto read = [&](std::int64_t first, std::int64_t count, std::byte* to) { shard.read(entry, first, count, to); };
  const Record& record = place.record;
  return {entry.name, shard.dtype(entry), shard.shape(entry), read, record.role, record.background, record.next_step};
}

void CheckpointFile::verify() const {
  constexpr std::int64_t piece_bytes = 1 << 18;
  const Memory buffer = allocate(piece_bytes);
  for (const StoredTensor& entry : entries()) {
    const Place& place = places_.at(entry.name);
    if (!place.has_record) continue;
    const auto& reader = dynamic_cast<const SafetensorsReader&>(*place.shard);  // No other format has records.
    std::uint32_t checksum = start_checksum(entry);
    cut_at_multiples(entry.begin, entry.end - entry.begin, piece_bytes, [&](std::int64_t offset, std::int64_t bytes) {
      reader.read_raw(offset, bytes, buffer.get());
      checksum = extend_checksum(checksum, buffer.get(), bytes);
    });
    if (checksum == place.record.checksum) continue;
    throw DataLoss(
        fmt::format("{}: tensor {} does not match its checksum. If it was changed on purpose, save the file "
                    "without symgrad's metadata",
                    reader.path().string(), quote(entry.name)));
  }
}

}  // namespace symgrad::detail
