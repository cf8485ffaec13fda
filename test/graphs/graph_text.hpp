// Small graphs in TensorFlow's text form.
#pragma once

#include <symgrad/autodiff/io/messages/graph_proto.hpp>

#include "support/numbers.hpp"

namespace symgrad::test {

// A node whose attr `type_attr` is float32.
inline std::string node(const std::string& name, const std::string& op, const std::vector<std::string>& inputs = {},
                        const std::string& type_attr = "T", const std::string& attrs = "") {
  std::string text = fmt::format("node {{ name: '{}' op: '{}' {}", name, op, attrs);
  for (const std::string& input : inputs) text += fmt::format(" input: '{}'", input);
  return text + (type_attr.empty() ? "" : fmt::format(" attr {{ key: '{}' value {{ type: DT_FLOAT }} }}", type_attr)) +
         " }\n";
}

inline std::string shaped(const std::string& name, const std::string& op, const std::string& shape = "") {
  return node(name, op, {}, "dtype", "attr { key: 'shape' value { shape { " + shape + " } } }");
}

inline std::string number(const std::string& name, double value, const std::string& shape = "") {
  return node(
      name, "Const", {}, "dtype",
      fmt::format(
          "attr {{ key: 'value' value {{ tensor {{ dtype: DT_FLOAT tensor_shape {{ {} }} float_val: {} }} }} }}", shape,
          value));
}

inline Graph imported(const std::string& text, const ImportOptions& options = {}) {
  return import_graph_def(detail::parse_graph_def(text + "versions { producer: 38 }", "model.pbtxt"), options);
}

inline float value_in(Session& session, const std::string& name) {
  return session.run({}, {session.graph().output(name)})[0].item<float>();
}

inline std::string attr(const std::string& key, const std::string& value) {
  return fmt::format("attr {{ key: '{}' value {{ {} }} }} ", key, value);
}

/// The inside of a shape, as `shaped` and `number` take it.
inline std::string dims(const Shape& shape) {
  std::string text;
  for (const std::int64_t extent : shape) text += fmt::format("dim {{ size: {} }} ", extent);
  return text;
}

inline std::string integers(const std::string& name, const std::vector<int>& values, const Shape& shape) {
  std::string tensor = "dtype: DT_INT32 tensor_shape { " + dims(shape) + "}";
  for (const int value : values) tensor += fmt::format(" int_val: {}", value);
  return node(name, "Const", {}, "", attr("dtype", "type: DT_INT32") + attr("value", "tensor { " + tensor + " }"));
}

}  // namespace symgrad::test
