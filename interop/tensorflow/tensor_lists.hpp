// TensorFlow's tensor lists, in which Keras's recurrent layers keep their steps. Here a list is its elements, stacked.
#pragma once

#include "importer.hpp"

namespace symgrad::detail {

/// Null for any op but those on lists.
Adapter find_list_adapter(std::string_view op);

/// True for a new list whose elements get their shape only from the first that is set.
bool is_shapeless_list(const Output& value);

/// True if the node takes or gives a list, so that its values in the file are not ours.
bool uses_lists(const proto::NodeDef& node);

}  // namespace symgrad::detail
