#pragma once

#include <string>
#include <symgrad/symgrad.hpp>

namespace bench {

/// Builds a workload's loss from its parameters and the fields of its batch, as a user would write it.
using Model = symgrad::Output (*)(const symgrad::Outputs& parameters, const symgrad::Outputs& batch);

/// Throws std::invalid_argument if there is none of that name.
Model model_named(const std::string& workload);

}  // namespace bench
