#include "program_text.hpp"

#include <fmt/ranges.h>

#include "../graph/core_ops.hpp"
#include "../graph/liveness.hpp"
#include "../tensor/format.hpp"
#include "compile.hpp"

namespace symgrad::detail {
namespace {

constexpr std::int64_t most_printed_elements = 8;

std::string value_text(Value value) {
  const int id = value.node->id;
  return value.node->output_count() == 1 ? fmt::format("%{}", id) : fmt::format("%{}:{}", id, value.slot);
}

template <class Items, class Text>
std::string list_text(const Items& items, const Text& text_of) {
  std::vector<std::string> texts;
  for (const auto& item : items) texts.push_back(text_of(item));
  return fmt::format("{}", fmt::join(texts, ", "));
}

std::string tensor_text(const Tensor& tensor) {
  if (tensor.size() > most_printed_elements) return "...";
  return with_element(tensor.dtype(), [&]<class T>(T) {
    return fmt::format("[{}]", fmt::join(std::span(elements_of<T>(tensor), tensor.size()), ", "));
  });
}

std::string attr_text(const AttrValue& value) {
  const auto text_of = []<class T>(const T& held) -> std::string {
    if constexpr (std::same_as<T, Tensor>) {
      return tensor_text(held);
    } else if constexpr (std::same_as<T, BodyPointer>) {
      return "below";
    } else if constexpr (std::same_as<T, std::vector<std::int64_t>> || std::same_as<T, std::vector<DType>>) {
      return "[" + list_text(held, [](auto item) { return fmt::format("{}", item); }) + "]";
    } else if constexpr (std::same_as<T, std::string>) {
      return fmt::format("{:?}", held);
    } else {
      return fmt::format("{}", held);
    }
  };
  return std::visit(text_of, value);
}

std::string node_text(const NodeData& node) {
  std::string text = fmt::format("%{} = {}({})", node.id, node.op->name, list_text(node.inputs, value_text));
  if (node.op != &placeholder_op() && !node.attrs.empty()) {
    text +=
        " {" + list_text(node.attrs, [](const Attr& attr) { return attr.name + ": " + attr_text(attr.value); }) + "}";
  }
  text += " -> " +
          list_text(node.outputs, [](const ValueType& type) { return describe(type.dtype, to_shape(type.shape)); });
  if (node.origin == nullptr) return text;
  return text + "  // " + located(node.origin->location, fmt::format("{:?}", node.origin->name));
}

// The depth is bounded by the limit on nested bodies.
void append_program(const Program& program, const std::string& indent, std::string& text) {
  const auto add_line = [&](std::string_view line) { text += fmt::format("{}{}\n", indent, line); };
  const auto add_values = [&](std::string_view label, const std::vector<Value>& values) {
    if (!values.empty()) add_line(fmt::format("{} {}", label, list_text(values, value_text)));
  };
  NeededNodes needed(*program.graph);
  for (const Value argument : program.arguments) needed.add(*argument.node);
  program.for_each_root([&](Value root) { needed.add(*root.node); });
  needed.add_inputs();

  add_values("arguments", program.arguments);
  for (const NodeData& node : program.graph->nodes) {
    if (!needed.contains(node)) continue;
    add_line(node_text(node));
    for (const Attr& attr : node.attrs) {
      const BodyPointer* body = std::get_if<BodyPointer>(&attr.value);
      if (body == nullptr || *body == nullptr) continue;
      add_line("  " + attr.name + ":");
      append_program(as_program(**body), indent + "    ", text);
    }
  }
  add_values("results", program.results);
  add_values("kept", program.kept);
  for (const auto& [argument, value] : program.commits) {
    add_line(fmt::format("commit {} to {}", value_text(value), value_text(program.arguments[argument])));
  }
}

}  // namespace

std::string describe_program(const Program& program) {
  std::string text;
  append_program(program, "  ", text);
  return text;
}

}  // namespace symgrad::detail
