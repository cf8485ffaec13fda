#include "node_names.hpp"

#include <fmt/format.h>

#include "node_data.hpp"

namespace symgrad::detail {
namespace {

std::uint64_t hash_of_name(std::string_view name) { return std::hash<std::string_view>()(name); }

}  // namespace

int NodeNames::holder_of(std::string_view name, std::uint64_t hash) const {
  return ids_.find(hash, [&](int id) { return nodes_[id].name == name; });
}

NodeData* NodeNames::find(std::string_view name) const {
  const int id = holder_of(name, hash_of_name(name));
  if (id == HashIndex::none) return nullptr;
  const auto target = redirected_.find(&nodes_[id]);
  return target != redirected_.end() ? target->second : &nodes_[id];
}

bool NodeNames::candidate_is_taken() {
  candidate_hash_ = hash_of_name(candidate_);
  return holder_of(candidate_, candidate_hash_) != HashIndex::none;
}

const std::string& NodeNames::unused(std::string_view prefix, std::string_view name) {
  candidate_.assign(prefix).append(name);
  if (!candidate_is_taken()) return candidate_;
  const std::size_t length = candidate_.size();
  const auto last = last_suffix_.find(candidate_);
  int suffix = last != last_suffix_.end() ? last->second : 1;
  candidate_ += '_';
  for (;; ++suffix) {
    const fmt::format_int digits(suffix);
    candidate_.erase(length + 1).append(digits.data(), digits.size());
    if (!candidate_is_taken()) break;
  }
  if (last != last_suffix_.end()) {
    last->second = suffix;
  } else if (suffix > 1) {
    last_suffix_.emplace(candidate_.substr(0, length), suffix);
  }
  return candidate_;
}

void NodeNames::give(NodeData& node, std::string_view prefix, std::string_view name) {
  std::string unique = unused(prefix, name);
  release(node);
  node.name = std::move(unique);
  ids_.insert(candidate_hash_, node.id);
}

void NodeNames::release(const NodeData& node) {
  if (node.name.empty()) return;
  ids_.erase(hash_of_name(node.name), node.id);
  redirected_.erase(&node);
}

}  // namespace symgrad::detail
