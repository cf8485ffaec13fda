// Changes one field of a model. A change of its bytes seldom leaves a message that parses.
#pragma once

#include <onnx/onnx_pb.h>

#include <limits>
#include <random>
#include <string>
#include <vector>

namespace symgrad::test {

class ModelMutator {
 public:
  explicit ModelMutator(unsigned seed) : random_(seed) {}

  void mutate(onnx::ModelProto& model) {
    if (model.opset_import_size() > 0 && below(30) == 0) return model.mutable_opset_import(0)->set_version(below(29));
    mutate(*model.mutable_graph());
  }

 private:
  int below(int end) { return static_cast<int>(random_() % static_cast<unsigned>(end)); }

  template <class List>
  auto& any_of(List* list) {
    return (*list)[below(list->size())];
  }

  std::int64_t integer() {
    constexpr std::int64_t extremes[] = {
        INT32_MAX, INT32_MIN, std::int64_t{1} << 32, std::int64_t{1} << 40, INT64_MAX, INT64_MIN, 100000, 1000};
    return below(5) == 0 ? extremes[below(std::size(extremes))] : below(11) - 4;
  }

  void mutate(google::protobuf::RepeatedField<std::int64_t>* integers) {
    if (integers->empty() || below(6) == 0) return integers->Add(integer());
    if (below(6) == 0) return integers->RemoveLast();
    any_of(integers) = integer();
  }

  void mutate(onnx::GraphProto& graph) {
    const int part = below(8);
    if (part < 3 && graph.input_size() > 0) return mutate_input(graph);
    if (part == 3 && graph.initializer_size() > 0) return mutate(any_of(graph.mutable_initializer()));
    if (graph.node_size() > 0) mutate(any_of(graph.mutable_node()), graph);
  }

  // An input that becomes an initializer gives the importer values to work with.
  void mutate_input(onnx::GraphProto& graph) {
    onnx::ValueInfoProto& input = any_of(graph.mutable_input());
    onnx::TypeProto::Tensor& type = *input.mutable_type()->mutable_tensor_type();
    auto* extents = type.mutable_shape()->mutable_dim();
    const int change = below(8);
    if (change == 0) return type.set_elem_type(below(12));
    if (change == 1 || extents->empty()) return extents->Add()->set_dim_value(below(4));
    if (change == 2) return extents->RemoveLast();
    if (change == 3) return any_of(extents).set_dim_param("n");
    if (change < 6) return any_of(extents).set_dim_value(integer());
    onnx::TensorProto& tensor = *graph.add_initializer();
    tensor.set_name(input.name());
    tensor.set_data_type(type.elem_type());
    double count = 1;
    for (const auto& extent : *extents) tensor.add_dims(extent.dim_value());
    for (const std::int64_t extent : tensor.dims()) count *= static_cast<double>(extent);
    for (int i = 0; i < std::min(count, 64.0); ++i) {
      if (type.elem_type() == onnx::TensorProto::INT64) tensor.add_int64_data(below(3) == 0 ? integer() : below(4));
      if (type.elem_type() == onnx::TensorProto::FLOAT) tensor.add_float_data(static_cast<float>(integer()) / 2);
      if (type.elem_type() == onnx::TensorProto::BOOL) tensor.add_int32_data(below(2));
    }
  }

  void mutate(onnx::TensorProto& tensor) {
    if (tensor.int64_data_size() > 0) return void(any_of(tensor.mutable_int64_data()) = integer());
    mutate(tensor.mutable_dims());
  }

  void mutate(onnx::NodeProto& node, const onnx::GraphProto& graph) {
    static std::vector<onnx::NodeProto> seen;
    if (seen.size() < 4000 && node.ByteSizeLong() < 300) seen.push_back(node);
    const onnx::NodeProto& other = seen.empty() ? node : any_of(&seen);
    std::vector<std::string> names = {""};
    for (const auto& input : graph.input()) names.push_back(input.name());
    for (const auto& maker : graph.node()) names.insert(names.end(), maker.output().begin(), maker.output().end());
    const int change = below(12);
    if (change == 0) return node.set_op_type(std::string(other.op_type()));
    if (change == 1) return node.add_input(any_of(&names));
    if (change == 2) return node.add_output("extra");
    if (change == 3 && node.output_size() > 1) return node.mutable_output()->RemoveLast();
    if (change == 4 && node.input_size() > 0) return node.mutable_input()->RemoveLast();
    if (change == 5 && node.input_size() > 0) return void(any_of(node.mutable_input()) = any_of(&names));
    for (const onnx::NodeProto& like : seen) {
      if (change == 6 && like.op_type() == node.op_type() && like.attribute_size() > 0 && below(8) == 0)
        return void(*node.add_attribute() = like.attribute(below(like.attribute_size())));
    }
    if (node.attribute_size() > 0) mutate(any_of(node.mutable_attribute()));
  }

  void mutate(onnx::AttributeProto& attribute) {
    constexpr float numbers[] = {
        0, -1, 0.5, 1e30F, std::numeric_limits<float>::infinity(), std::numeric_limits<float>::quiet_NaN()};
    if (attribute.has_g()) return mutate(*attribute.mutable_g());
    if (attribute.has_t()) return mutate(*attribute.mutable_t());
    if (attribute.has_i()) return attribute.set_i(integer());
    if (attribute.has_f()) return attribute.set_f(numbers[below(std::size(numbers))]);
    mutate(attribute.mutable_ints());
  }

  std::mt19937 random_;
};

/// Empty if the bytes are no model.
inline std::string mutated_model(std::string_view bytes, unsigned seed) {
  onnx::ModelProto model;
  if (!model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return {};
  ModelMutator(seed).mutate(model);
  return model.SerializeAsString();
}

}  // namespace symgrad::test
