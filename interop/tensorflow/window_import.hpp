#pragma once

#include "importer.hpp"

namespace symgrad::detail {

/// Null for any op but the convolutions and pools of volumes, and the pools whose window is an input.
Adapter find_window_adapter(std::string_view op);

}  // namespace symgrad::detail
