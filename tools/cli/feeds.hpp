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

/// Reads the feeds, keyed by `short_name` if `by_short_name`. It is an error if a value is fed twice. 16-bit floats are
/// not widened here, since that depends on the graph.
std::map<std::string, Tensor> read_feeds(const std::vector<std::string>& arguments, bool by_short_name);

}  // namespace symgrad::cli
