// The interface for adapters. An adapter builds one ONNX op from the public op functions, without using protobuf.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "../../../autodiff/graph/node_data.hpp"

namespace onnx {
class AttributeProto;
class NodeProto;
}  // namespace onnx

namespace symgrad::detail::onnx_import {

using Integers = std::vector<std::int64_t>;

class KnownValues;
class ModelImporter;
struct NameScope;
struct OnnxValue;

/// ONNX's list of tensors. It exists only while a model is imported.
struct Sequence {
  /// One element or, if `is_stack`, any number of one shape along axis 0.
  struct Part {
    Output value;
    bool is_stack = false;
  };
  std::vector<Part> parts = {};
  /// For a loop-carried sequence, its value before the loop. `parts` then holds only what the current step appended.
  const OnnxValue* carry = nullptr;
};

/// A tensor or a sequence. It is neither for an optional input that is left out.
struct OnnxValue {
  Output tensor = {};
  std::optional<Sequence> sequence = {};

  bool is_missing() const { return Handles::is_empty(tensor) && !sequence; }
};
using OnnxValues = std::vector<OnnxValue>;

/// A node of the file whose inputs have been built. The importer puts the file and the node before any error.
class OnnxNode {
 public:
  OnnxNode(ModelImporter& importer, const onnx::NodeProto& proto, const NameScope& scope, OnnxValues inputs);

  int opset() const;
  Graph& graph() const;
  KnownValues& known() const;

  int input_count() const { return static_cast<int>(inputs_.size()); }
  bool has_input(int input) const { return input < input_count() && !inputs_[input].is_missing(); }
  /// These throw if the input is missing, or is a sequence where a tensor is expected, or the reverse.
  const OnnxValue& value(int input) const;
  Output operator[](int input) const;
  const Sequence& sequence(int input) const;
  Outputs inputs() const;
  /// An input of one element, as a scalar.
  Output scalar(int input) const;
  /// The elements of an input that must be known when the graph is built, such as a list of axes.
  Integers known_integers(int input) const;
  /// The elements of an integer input: numbers where they are known, and otherwise int64 scalars.
  std::vector<Input> elements(int input) const;
  /// Reads a list that older opsets store as an attribute, and newer ones pass as an input.
  std::optional<Integers> attribute_or_input(std::string_view name, int input) const;

  /// Attribute getters. One that is given no fallback throws if the attribute is missing.
  bool has(std::string_view name) const { return find(name) != nullptr; }
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  double number(std::string_view name, std::optional<double> fallback = {}) const;
  std::string text(std::string_view name, std::optional<std::string_view> fallback = {}) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;
  Tensor tensor(std::string_view name) const;
  /// These return an empty list for a missing attribute.
  Integers integers(std::string_view name) const;
  std::vector<double> numbers(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  /// Builds the graph of an attribute on these arguments, and returns its results.
  OnnxValues build_graph(std::string_view name, const OnnxValues& arguments) const;

  int output_count() const { return static_cast<int>(outputs_.size()); }
  bool has_output(int output) const;
  /// Does nothing for an output that the node lacks.
  void set(int output, OnnxValue value);
  void set(int output, const Output& tensor) { set(output, OnnxValue{tensor}); }
  OnnxValues& outputs() { return outputs_; }

 private:
  const onnx::AttributeProto* find(std::string_view name) const;
  /// Returns null for a missing optional attribute. Throws if a required one is missing, or the type differs.
  const onnx::AttributeProto* find(std::string_view name, int type, bool is_required) const;

  ModelImporter& importer_;
  const onnx::NodeProto& proto_;
  const NameScope& scope_;
  OnnxValues inputs_;
  OnnxValues outputs_;
};

/// How one op is built. A node with more inputs, or with another attribute, is refused, and so is never misread.
struct Adapter {
  static constexpr int any_count = std::numeric_limits<int>::max();

  std::string_view op;
  /// Returns output 0, or an empty Output if it has stored all outputs with `OnnxNode::set`.
  Output (*build)(OnnxNode&);
  int most_inputs = 1;
  /// The names of the supported attributes, separated by spaces.
  std::string_view attributes = {};
  /// The oldest opset whose definition of the op `build` implements. Before 7, ONNX broadcast by other rules.
  int first_opset = 7;
  /// The attribute, if any, that names a dtype.
  std::string_view dtype_attribute = {};
  /// With `computes_in_float32`: for each float output, the input whose dtype it gets, or -1 if `build` decides.
  std::array<int, 4> dtype_sources = {};
};

/// Null for an op of ONNX's own domain that symgrad lacks.
const Adapter* find_adapter(std::string_view op);

/// True for an op that is built of several steps of arithmetic. It gets 16-bit inputs as float32, and is rounded once.
bool computes_in_float32(const Adapter& adapter);

}  // namespace symgrad::detail::onnx_import
