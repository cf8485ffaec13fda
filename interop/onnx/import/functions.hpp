#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace symgrad::detail::onnx_import {

/// A function that a model defines for itself.
struct LocalFunction {
  const onnx::FunctionProto* proto;
  int opset;
  std::vector<onnx::AttributeProto> default_attributes;
};

/// The functions of a model, and its version of ONNX's own ops.
class LocalFunctions {
 public:
  explicit LocalFunctions(const onnx::ModelProto& model);

  int model_opset() const { return model_opset_; }
  /// The function that `node` calls, or null.
  const LocalFunction* find(const onnx::NodeProto& node) const;

 private:
  int model_opset_;
  std::map<std::tuple<std::string, std::string, std::string>, LocalFunction> by_domain_name_and_overload_;
};

inline bool is_onnx_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

}  // namespace symgrad::detail::onnx_import
