// What TensorFlow 2.19 knows about an op of a given name.
#pragma once

#include <string_view>

namespace symgrad::detail {

bool tensorflow_has(std::string_view op);

/// True for an attr that follows from the op's inputs but has no default, so that a file must state it.
bool tensorflow_requires(std::string_view op, std::string_view attr);

}  // namespace symgrad::detail
