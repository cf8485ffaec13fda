#include "merge.hpp"

#include <algorithm>
#include <bit>
#include <string_view>

#include "../tensor/hash.hpp"

namespace symgrad::detail {
namespace {

template <class T>
std::uint64_t hash_of_bytes(const T* data, std::size_t count) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(data), count * sizeof(T)});
}

// An attr that can differ between many nodes is hashed in full, or finding them would take quadratic time.
std::uint64_t hash_of(const AttrValue& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return *integer;
  if (const auto* real = std::get_if<double>(&value)) return std::bit_cast<std::uint64_t>(*real);
  if (const auto* text = std::get_if<std::string>(&value)) return hash_of_bytes(text->data(), text->size());
  if (const auto* list = std::get_if<std::vector<std::int64_t>>(&value))
    return hash_of_bytes(list->data(), list->size());
  if (const auto* body = std::get_if<BodyPointer>(&value)) return std::hash<BodyPointer>()(*body);
  const auto* tensor = std::get_if<Tensor>(&value);
  return tensor == nullptr ? 0 : hash_of_bytes(bytes_of(*tensor), byte_size(*tensor));
}

bool same_value(const AttrValue& a, const AttrValue& b) {
  const auto same_as_b = [&]<class T>(const T& value) {
    if constexpr (std::same_as<T, Tensor>) {
      return same_bits(value, std::get<T>(b));
    } else {
      return value == std::get<T>(b);
    }
  };
  return std::visit(same_as_b, a);
}

std::uint64_t hash_of(const NodeData& node, std::span<const Value> inputs) {
  constexpr std::uint64_t odd_factor = 0x9E3779B97F4A7C15;
  std::uint64_t hash = std::hash<const OpDef*>()(node.op);
  for (const Value input : inputs) hash = std::rotl(hash * odd_factor, 32) + ValueHash()(input);
  for (const Attr& attr : node.op->attrs) hash = mix(hash) + hash_of(find_attr(node, attr.name));
  return mix(hash);
}

bool same_op_and_attrs(const NodeData& a, const NodeData& b) {
  const auto is_same = [&](const Attr& attr) { return same_value(find_attr(a, attr.name), find_attr(b, attr.name)); };
  return a.op == b.op && std::ranges::all_of(a.op->attrs, is_same);
}

}  // namespace

Merger::Merger(std::size_t expected_nodes) {
  index_.reserve(expected_nodes);
  // Rules add some nodes, and the memory of a vector costs nothing until it is used.
  known_.reserve(2 * expected_nodes);
  outputs_.reserve(2 * expected_nodes);
}

std::optional<std::span<const Value>> Merger::find(const NodeData& node, std::span<const Value> inputs) const {
  if (!node.op->pure || known_.empty()) return {};
  const int found = index_.find(hash_of(node, inputs), [&](int i) {
    return std::ranges::equal(known_[i].node->inputs, inputs) && same_op_and_attrs(*known_[i].node, node);
  });
  if (found == HashIndex::none) return {};
  return std::span(outputs_).subspan(known_[found].first_output, node.outputs.size());
}

void Merger::prefetch(const NodeData& node, std::span<const Value> inputs) const {
  // Hashing attrs can take longer than the cache miss that this would hide.
  if (node.op->attrs.empty()) index_.prefetch(hash_of(node, inputs));
}

void Merger::add(const NodeData& node) {
  index_.insert(hash_of(node, node.inputs), static_cast<int>(known_.size()));
  known_.push_back({&node, outputs_.size()});
}

void Merger::remember(NodeData& node) {
  if (!node.op->pure) return;
  add(node);
  for (int slot = 0; slot < node.output_count(); ++slot) outputs_.push_back({&node, slot});
}

void Merger::remember(const NodeData& node, std::span<const Value> outputs) {
  const bool is_whole = outputs.size() == node.outputs.size() && std::ranges::all_of(outputs, &Value::node);
  if (!node.op->pure || !is_whole) return;
  add(node);
  outputs_.insert(outputs_.end(), outputs.begin(), outputs.end());
}

}  // namespace symgrad::detail
