#include "../../../autodiff/io/context.hpp"
#include "../../../ops/array/gather.hpp"
#include "../../../ops/array/shape.hpp"
#include "../../../ops/elementwise/elementwise.hpp"
#include "importer.hpp"
#include "model_file.hpp"

namespace symgrad::detail::onnx_import {
namespace {

using Attribute = onnx::AttributeProto;

Integers integers_in(const Tensor& tensor) {
  if (!is_index(tensor.dtype())) fail("it needs int32 or int64, not {}", to_string(tensor.dtype()));
  return with_index(tensor.dtype(), [&]<class T>(T) {
    return Integers(elements_of<T>(tensor), elements_of<T>(tensor) + tensor.size());
  });
}

}  // namespace

OnnxNode::OnnxNode(ModelImporter& importer, const onnx::NodeProto& proto, const NameScope& scope, OnnxValues inputs)
    : importer_(importer), proto_(proto), scope_(scope), inputs_(std::move(inputs)), outputs_(proto.output_size()) {}

int OnnxNode::opset() const { return scope_.call.opset; }

Graph& OnnxNode::graph() const { return importer_.graph(); }

KnownValues& OnnxNode::known() const { return importer_.known(); }

const OnnxValue& OnnxNode::value(int input) const {
  if (!has_input(input)) throw DataLoss(fmt::format("input {} is missing", input));
  return inputs_[input];
}

Output OnnxNode::operator[](int input) const {
  if (value(input).sequence) fail("input {} must be a tensor, not a sequence", input);
  return inputs_[input].tensor;
}

const Sequence& OnnxNode::sequence(int input) const {
  const std::optional<Sequence>& sequence = value(input).sequence;
  if (!sequence) fail("input {} must be a sequence, not a tensor", input);
  return *sequence;
}

Outputs OnnxNode::inputs() const {
  Outputs tensors = {(*this)[0]};
  for (int i = 1; i < input_count(); ++i) tensors.push_back((*this)[i]);
  return tensors;
}

Output OnnxNode::scalar(int input) const {
  const Output x = (*this)[input];
  return x.shape().rank() == 0 ? x : reshape(x, Shape());
}

Integers OnnxNode::known_integers(int input) const {
  if (const std::optional<Tensor> tensor = known().take((*this)[input])) return integers_in(*tensor);
  fail("input {}, {}, must be known when the graph is built. If it is fed, give a constant in ImportOptions::inputs",
       input, quote(proto_.input(input)));
}

std::vector<Input> OnnxNode::elements(int input) const {
  const Output x = (*this)[input];
  const std::int64_t count = x.shape().elements();
  if (!is_index(x.dtype()) || count == any || count > ValueType::most_values)
    fail("input {} must be a short list of integers whose length is known, not {}", input, to_string(x));
  std::vector<Input> elements;
  if (const std::optional<Tensor> tensor = known().take(x)) {
    for (const std::int64_t element : integers_in(*tensor)) elements.emplace_back(element);
    return elements;
  }
  const Output list = cast<std::int64_t>(x.shape().rank() == 1 ? x : reshape(x, {count}));
  const std::vector<Extent>& values = type_of(list).values;
  for (int i = 0; i < count; ++i) {
    elements.push_back(!values.empty() && values[i].is_known() ? Input(values[i].value()) : Input(gather(list, i)));
  }
  return elements;
}

std::optional<Integers> OnnxNode::attribute_or_input(std::string_view name, int input) const {
  if (has(name)) return integers(name);
  return has_input(input) ? std::optional(known_integers(input)) : std::nullopt;
}

const Attribute* OnnxNode::find(std::string_view name) const {
  const auto found = std::ranges::find(proto_.attribute(), name, &Attribute::name);
  return found == proto_.attribute().end() ? nullptr : scope_.resolve(*found);
}

const Attribute* OnnxNode::find(std::string_view name, int type, bool is_required) const {
  const Attribute* attribute = find(name);
  if (attribute == nullptr && is_required) throw DataLoss(fmt::format("the attribute {} is missing", quote(name)));
  if (attribute == nullptr || attribute->type() == type) return attribute;
  throw DataLoss(fmt::format("the attribute {} must be {}, not {}", quote(name),
                             Attribute::AttributeType_Name(static_cast<Attribute::AttributeType>(type)),
                             Attribute::AttributeType_Name(attribute->type())));
}

std::int64_t OnnxNode::integer(std::string_view name, std::optional<std::int64_t> fallback) const {
  const Attribute* attribute = find(name, Attribute::INT, !fallback);
  return attribute != nullptr ? attribute->i() : fallback.value();
}

double OnnxNode::number(std::string_view name, std::optional<double> fallback) const {
  const Attribute* attribute = find(name, Attribute::FLOAT, !fallback);
  return attribute != nullptr ? attribute->f() : fallback.value();
}

std::string OnnxNode::text(std::string_view name, std::optional<std::string_view> fallback) const {
  const Attribute* attribute = find(name, Attribute::STRING, !fallback);
  return attribute != nullptr ? attribute->s() : std::string(fallback.value());
}

DType OnnxNode::dtype(std::string_view name, std::optional<DType> fallback) const {
  if (fallback && !has(name)) return *fallback;
  if (const std::optional<DType> dtype = dtype_from_onnx(integer(name))) return *dtype;
  throw NotFound(fmt::format("symgrad does not support the type {}", onnx_type_name(integer(name))));
}

Tensor OnnxNode::tensor(std::string_view name) const {
  return importer_.read(find(name, Attribute::TENSOR, true)->t());
}

Integers OnnxNode::integers(std::string_view name) const {
  const Attribute* attribute = find(name, Attribute::INTS, false);
  return attribute != nullptr ? Integers(attribute->ints().begin(), attribute->ints().end()) : Integers();
}

std::vector<double> OnnxNode::numbers(std::string_view name) const {
  const Attribute* attribute = find(name, Attribute::FLOATS, false);
  if (attribute == nullptr) return {};
  return {attribute->floats().begin(), attribute->floats().end()};
}

std::vector<std::string> OnnxNode::texts(std::string_view name) const {
  const Attribute* attribute = find(name, Attribute::STRINGS, false);
  if (attribute == nullptr) return {};
  return {attribute->strings().begin(), attribute->strings().end()};
}

OnnxValues OnnxNode::build_graph(std::string_view name, const OnnxValues& arguments) const {
  return importer_.build_graph(find(name, Attribute::GRAPH, true)->g(), scope_, arguments);
}

bool OnnxNode::has_output(int output) const { return output < output_count() && !proto_.output(output).empty(); }

void OnnxNode::set(int output, OnnxValue value) {
  if (output < output_count()) outputs_[output] = std::move(value);
}

}  // namespace symgrad::detail::onnx_import
