// TensorFlow's tensor lists, and the TensorArrays of version 1, in which recurrent layers keep their steps. Here a list
// is its elements, stacked. So is the flow of an array, and its handle is its size.
#pragma once

#include "../importer.hpp"

namespace symgrad::detail {

/// True for a new list whose elements get their shape only from the first that is set.
bool is_shapeless_list(const Output& value);

/// True if the node takes or gives a list, so that its values in the file are not ours.
bool uses_lists(const proto::NodeDef& node);

/// True for an op that gives the flow of an array.
bool gives_array(std::string_view op);

}  // namespace symgrad::detail
