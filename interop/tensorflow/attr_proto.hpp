// A node's attrs to and from their protos. Errors name no file or node: callers add that.
#pragma once

#include <symgrad/graph.pb.h>

#include "../../autodiff/graph/node_data.hpp"
#include "../../autodiff/io/messages/tensor_proto.hpp"

namespace symgrad::detail {

/// The attr of that name, which must exist and be of that kind.
const proto::AttrValue& require_attr(const proto::NodeDef& node, const std::string& name,
                                     proto::AttrValue::ValueCase kind);
/// An attr that holds one of symgrad's dtypes.
DType dtype_attr(const proto::NodeDef& node, const std::string& name);

/// These read an attr that a file may leave out when it has its default.
bool flag_or(const proto::NodeDef& def, const std::string& name, bool otherwise);
std::int64_t integer_or(const proto::NodeDef& def, const std::string& name, std::int64_t otherwise);
double float_or(const proto::NodeDef& def, const std::string& name, float otherwise);
std::string text_or(const proto::NodeDef& def, const std::string& name, std::string_view otherwise);

/// Reads the attrs that `op` declares. Others are ignored, as in TensorFlow 2.
Attrs read_attrs(const proto::NodeDef& node, const OpDef& op, ConstantBudget& budget);

/// Checks the attrs that repeat what the inputs tell: their dtypes, and the lengths of lists.
void check_input_attrs(const proto::NodeDef& node, const OpDef& op, const std::vector<Value>& inputs);

/// Writes the attrs that the op declares, and those that follow from its inputs.
void write_attrs(const NodeData& node, proto::NodeDef& to);

/// True for the inputs that a random op has here but not in TensorFlow: the run counter and the loop indices.
inline bool is_random_key(const Signature::Argument& argument) { return argument.count == "keys"; }

}  // namespace symgrad::detail
