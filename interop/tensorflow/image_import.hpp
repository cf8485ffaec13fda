// TensorFlow's ops that resize, mirror and rearrange images. They are built from symgrad's functions.
#pragma once

#include "importer.hpp"

namespace symgrad::detail {

/// Null for any other op.
Adapter find_image_adapter(std::string_view op);

}  // namespace symgrad::detail
