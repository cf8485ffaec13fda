#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "../tensor/tensor.hpp"

namespace symgrad {

namespace detail {
struct Body;
using BodyPointer = std::shared_ptr<const Body>;
}  // namespace detail

/// The value of an attr: a setting of a node that is fixed when the node is built.
using AttrValue = std::variant<bool, std::int64_t, double, std::string, DType, Shape, std::vector<std::int64_t>,
                               std::vector<DType>, Tensor, detail::BodyPointer>;

/// A named setting of a node or, in an OpDef, the declaration of one.
struct Attr {
  /// As `Node::attr` takes it.
  std::string name;
  /// In an OpDef, the default or, if the attr is `required`, any value of its type.
  AttrValue value;
  /// In an OpDef: every node must be given this attr.
  bool required = false;
};

/// The settings of one node, in any order.
using Attrs = std::vector<Attr>;

/// Declares an attr of type `T` that has no default.
template <class T>
Attr required_attr(std::string name) {
  return {std::move(name), T{}, true};
}

namespace detail {

struct NodeData;

/// The node's attr, or its op's default. Throws NotFound if the op has no such attr.
const AttrValue& find_attr(const NodeData& node, std::string_view name);

[[noreturn]] void throw_wrong_attr_type(const NodeData& node, std::string_view name);

/// Any integer type reads an int64 attr, and any float type a double one. Other types come as references.
template <class T>
decltype(auto) get_attr(const NodeData& node, std::string_view name) {
  using Wide = std::conditional_t<std::floating_point<T>, double, std::int64_t>;
  using Stored = std::conditional_t<Number<T> && !std::same_as<T, bool>, Wide, T>;
  const Stored* value = std::get_if<Stored>(&find_attr(node, name));
  if (value == nullptr) throw_wrong_attr_type(node, name);
  if constexpr (Number<T>) {
    return static_cast<T>(*value);
  } else {
    return (*value);
  }
}

}  // namespace detail
}  // namespace symgrad
