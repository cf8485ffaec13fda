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

// Whatever can differ between many nodes counts in full, or finding them would take quadratic time.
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

}  // namespace

std::size_t Merger::Hash::operator()(const NodeData* node) const {
  std::uint64_t hash = std::hash<const OpDef*>()(node->op);
  for (const Value input : node->inputs) hash = mix(hash) + ValueHash()(input);
  for (const Attr& attr : node->op->attrs) hash = mix(hash) + hash_of(find_attr(*node, attr.name));
  return mix(hash);
}

bool Merger::Equal::operator()(const NodeData* a, const NodeData* b) const {
  return a->op == b->op && a->inputs == b->inputs && std::ranges::all_of(a->op->attrs, [&](const Attr& attr) {
           return same_value(find_attr(*a, attr.name), find_attr(*b, attr.name));
         });
}

const std::vector<Value>* Merger::find(const NodeData& node) const {
  const auto found = node.op->pure ? known_.find(&node) : known_.end();
  return found == known_.end() ? nullptr : &found->second;
}

void Merger::remember(const NodeData& node, std::vector<Value> outputs) {
  const bool is_whole = std::ranges::none_of(outputs, [](Value output) { return output.node == nullptr; });
  if (node.op->pure && is_whole) known_.emplace(&node, std::move(outputs));
}

}  // namespace symgrad::detail
