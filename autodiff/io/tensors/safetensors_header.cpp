#include "safetensors_header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "../../tensor/memory.hpp"
#include "../context.hpp"
#include "strict_json.hpp"

namespace symgrad::detail {
namespace {

using nlohmann::json;
using Kind = Encoding::Kind;

constexpr const char* metadata_key = "__metadata__";
constexpr std::uint64_t largest_number = std::uint64_t{1} << 62;  // Leaves room to add the header's size to an offset.

constexpr std::pair<std::string_view, Encoding> types[] = {
    {"F16", {Kind::ieee_float, 2}},       {"F32", {Kind::ieee_float, 4}},       {"F64", {Kind::ieee_float, 8}},
    {"BF16", {Kind::brain_float, 2}},     {"I8", {Kind::signed_integer, 1}},    {"I16", {Kind::signed_integer, 2}},
    {"I32", {Kind::signed_integer, 4}},   {"I64", {Kind::signed_integer, 8}},   {"U8", {Kind::unsigned_integer, 1}},
    {"U16", {Kind::unsigned_integer, 2}}, {"U32", {Kind::unsigned_integer, 4}}, {"U64", {Kind::unsigned_integer, 8}},
    {"BOOL", {Kind::boolean, 1}}};

std::optional<Encoding> safetensors_encoding(std::string_view type) {
  const auto* row = std::ranges::find(types, type, [](const auto& entry) { return entry.first; });
  return row == std::end(types) ? std::nullopt : std::optional(row->second);
}

std::vector<std::int64_t> sizes_at(const json& fields, const char* key) {
  const auto is_size = [](const json& item) {
    return item.is_number_unsigned() && item.get<std::uint64_t>() <= largest_number;
  };
  const auto list = fields.find(key);
  if (list == fields.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), is_size)) {
    throw DataLoss(fmt::format("{} is missing or is not a list of sizes", key));
  }
  return list->get<std::vector<std::int64_t>>();
}

StoredTensor parse_entry(const std::string& name, const json& fields) {
  const auto type = fields.find("dtype");
  if (type == fields.end() || !type->is_string()) throw DataLoss("dtype is missing or is not a string");
  const std::vector<std::int64_t> offsets = sizes_at(fields, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1]) throw DataLoss("data_offsets is not a start and an end");
  StoredTensor entry{name, type->get<std::string>(), {}, sizes_at(fields, "shape"), offsets[0], offsets[1]};
  entry.encoding = safetensors_encoding(entry.type);
  require_fitting_span(entry);
  return entry;
}

std::map<std::string, std::string> parse_metadata(const json& fields) {
  if (fields.is_null()) return {};
  if (!fields.is_object() || !std::all_of(fields.begin(), fields.end(), [](const json& v) { return v.is_string(); })) {
    throw DataLoss("the metadata are not pairs of strings");
  }
  return fields.get<std::map<std::string, std::string>>();
}

void require_no_gaps(const std::vector<StoredTensor>& entries) {
  std::int64_t end = 0;
  for (const StoredTensor& entry : entries) {
    if (entry.begin != end) {
      throw DataLoss(fmt::format("tensor {} starts at offset {}, but the data before it end at {}", quote(entry.name),
                                 entry.begin, end));
    }
    end = entry.end;
  }
}

}  // namespace

std::string_view safetensors_type(DType dtype) {
  return std::ranges::find(types, encoding_of(dtype), [](const auto& entry) { return entry.second; })->first;
}

SafetensorsHeader parse_safetensors_header(std::string_view text) {
  const JsonObject object = parse_json_object(text, "the header");
  SafetensorsHeader header;
  for (const auto& item : object.root.items()) {
    if (item.key() == metadata_key) {
      header.metadata = parse_metadata(item.value());
    } else {
      header.entries.push_back(
          with_context("tensor " + quote(item.key()), [&] { return parse_entry(item.key(), item.value()); }));
    }
  }
  std::ranges::stable_sort(header.entries, {}, [](const auto& entry) { return std::pair(entry.begin, entry.end); });
  require_no_gaps(header.entries);
  return header;
}

std::string format_safetensors_header(const SafetensorsHeader& header) {
  JsonObject object;
  json& root = object.root;
  for (const StoredTensor& entry : header.entries) {
    if (entry.name == metadata_key) throw InvalidArgument(fmt::format("the name {} is reserved", quote(entry.name)));
    if (root.contains(entry.name)) throw InvalidArgument(fmt::format("two tensors are named {}", quote(entry.name)));
    json& fields = root[entry.name] = json::object();
    fields["dtype"] = entry.type;
    fields["shape"] = entry.extents;
    fields["data_offsets"] = std::array{entry.begin, entry.end};
  }
  if (!header.metadata.empty()) root[metadata_key] = header.metadata;
  try {
    std::string text = root.dump();
    text.resize(round_up(std::ssize(text), 8), ' ');
    return text;
  } catch (const json::type_error&) {
    throw InvalidArgument("a tensor's name or the metadata are not valid UTF-8");
  }
}

}  // namespace symgrad::detail
