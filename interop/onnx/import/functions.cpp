#include "functions.hpp"

#include <algorithm>

#include "model_file.hpp"

namespace symgrad::detail::onnx_import {
namespace {

int opset_in(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& opsets, int fallback) {
  std::optional<std::int64_t> newest;
  for (const onnx::OperatorSetIdProto& opset : opsets) {
    if (is_onnx_domain(opset.domain())) newest = std::max(newest.value_or(0), opset.version());
  }
  return static_cast<int>(std::min<std::int64_t>(newest.value_or(fallback), INT32_MAX));
}

}  // namespace

LocalFunctions::LocalFunctions(const onnx::ModelProto& model) : model_opset_(opset_in(model.opset_import(), 1)) {
  for (const onnx::FunctionProto& function : model.functions()) {
    by_domain_name_and_overload_[{function.domain(), function.name(), overload_of(function)}] = {
        &function, opset_in(function.opset_import(), model_opset_), default_attributes_of(function)};
  }
}

const LocalFunction* LocalFunctions::find(const onnx::NodeProto& node) const {
  if (by_domain_name_and_overload_.empty()) return nullptr;
  const auto found = by_domain_name_and_overload_.find({node.domain(), node.op_type(), overload_of(node)});
  return found == by_domain_name_and_overload_.end() ? nullptr : &found->second;
}

}  // namespace symgrad::detail::onnx_import
