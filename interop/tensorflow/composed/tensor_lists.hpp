// TensorFlow's tensor lists and TensorFlow 1's TensorArrays, in which recurrent layers keep their steps. A list is
// imported as its stacked elements. So is an array's flow value, and the array's handle is imported as its size.
#pragma once

#include "../importer.hpp"

namespace symgrad::detail {

/// True for a new list whose elements get their shape only from the first that is set.
bool is_shapeless_list(const Output& value);

/// True if the node takes or returns a list, whose dtype in the file differs from the imported one.
bool uses_lists(const proto::NodeDef& node);

/// True for an op that gives the flow of an array.
bool gives_array(std::string_view op);

}  // namespace symgrad::detail
