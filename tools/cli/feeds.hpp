// The tensors that --feed names.
#pragma once

#include <map>
#include <string>
#include <symgrad/autodiff/tensor/tensor.hpp>
#include <vector>

namespace symgrad::cli {

inline constexpr const char* feed_help =
    "A .safetensors or .npz file of tensors named as in the graph, or NAME=FILE.npy";

/// "node" for "node:0", so that a value has one name.
std::string short_name(const std::string& name);

/// By short name, or else by the name as it is given. It is an error if a value is fed twice.
/// 16-bit floats are as they are stored, since only the graph tells whether to widen them.
std::map<std::string, Tensor> read_feeds(const std::vector<std::string>& arguments, bool by_short_name);

}  // namespace symgrad::cli
